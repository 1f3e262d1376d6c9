package dev.chai.tool;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.math.BigDecimal;
import java.nio.CharBuffer;
import java.time.LocalDate;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ToolResultsTest {

    record Receipt(String id, BigDecimal amount, LocalDate day) {}

    @Test
    void givesTextAsItIsAndOtherValuesAsJson() {
        assertThat(ToolResults.text(CharBuffer.wrap("say \"hi\""), 100)).isEqualTo("say \"hi\"");
        assertThat(ToolResults.text(Optional.of("text"), 100)).isEqualTo("text");
        assertThat(ToolResults.text(new Receipt("é😀", new BigDecimal("1.50"), LocalDate.of(2030, 1, 2)), 100))
                .isEqualTo("{\"id\":\"é😀\",\"amount\":1.50,\"day\":\"2030-01-02\"}");
    }

    @Test
    void saysWhenThereIsNoValue() {
        assertThat(ToolResults.text(null, 100)).contains("no value").isEqualTo(ToolResults.text(Optional.empty(), 100));
    }

    @Test
    void countsBytesOfUtf8() {
        assertThat(ToolResults.text("€€", 6)).isEqualTo("€€");
        assertThat(ToolResults.text(List.of("€"), 7)).isEqualTo("[\"€\"]");
        assertThatThrownBy(() -> ToolResults.text("€€", 5)).hasMessageContaining("limit of 5 bytes");
        assertThatThrownBy(() -> ToolResults.text(List.of("€"), 6)).hasMessageContaining("limit of 6 bytes");
    }

    @Test
    void stopsWritingAnEndlessResult() {
        assertThatThrownBy(() -> ToolResults.text(Stream.generate(() -> "row").iterator(), 50_000))
                .isInstanceOf(ToolException.class)
                .hasMessageContaining("limit of 50000 bytes");
    }
}
