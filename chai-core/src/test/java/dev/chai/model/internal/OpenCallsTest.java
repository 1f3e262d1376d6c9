package dev.chai.model.internal;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.model.Part;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class OpenCallsTest {

    @Test
    void aLaterResultReplacesAnErrorButNeverASuccess() {
        Part.ToolCall a = new Part.ToolCall("a", "tool", "{}");
        Part.ToolCall b = new Part.ToolCall("b", "tool", "{}");
        OpenCalls open = OpenCalls.of(List.of(a, b), Part.ToolResult::unknown);
        open.answer(success("b", "first"));
        open.answer(Part.ToolResult.error(a, "timed out"));

        assertThat(open.answer(success("a", "late"))).isFalse();
        open.replaceError(success("a", "late"));
        open.replaceError(success("b", "late"));

        assertThat(open.results()).containsExactly(success("a", "late"), success("b", "first"));
    }

    @Test
    void manyThreadsCanDropResultsThatHaveNoCall() {
        Part.ToolResult orphan = success("a", "late");

        IntStream.range(0, 5_000_000).parallel().forEach(i -> OpenCalls.NONE.replaceError(orphan));

        assertThat(OpenCalls.NONE.results()).isEmpty();
    }

    private static Part.ToolResult success(String id, String content) {
        return new Part.ToolResult(id, "tool", content, false);
    }
}
