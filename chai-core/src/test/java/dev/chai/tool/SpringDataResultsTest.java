package dev.chai.tool;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.annotation.JsonIgnore;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.data.domain.Page;
import org.springframework.data.domain.PageImpl;
import org.springframework.data.domain.PageRequest;
import org.springframework.data.domain.Pageable;
import org.springframework.data.domain.ScrollPosition;
import org.springframework.data.domain.SliceImpl;
import org.springframework.data.domain.Sort;
import org.springframework.data.domain.Window;
import org.springframework.data.web.PagedModel;
import org.springframework.data.web.config.EnableSpringDataWebSupport.PageSerializationMode;
import org.springframework.data.web.config.SpringDataJackson3Configuration.PageModule;
import org.springframework.data.web.config.SpringDataWebSettings;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.PropertyNamingStrategies;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.module.SimpleModule;

class SpringDataResultsTest extends ResultsFixture {

    record Card(String number) {}

    record Customer(String name, Card card, @JsonIgnore String password) {}

    private static final List<Customer> ONE = List.of(new Customer("Ann", new Card(NUMBER), "hunter2"));

    static Stream<Object> pages() {
        return Stream.of(
                new PageImpl<>(ONE),
                new PageImpl<>(ONE, Pageable.unpaged(Sort.by("name")), 1),
                new PageImpl<>(ONE, PageRequest.of(2, 1), 9),
                new SliceImpl<>(ONE),
                new PagedModel<>(new PageImpl<>(ONE)),
                Window.from(ONE, ScrollPosition::offset),
                Map.of("found", new PageImpl<>(ONE)));
    }

    @ParameterizedTest
    @MethodSource("pages")
    void aPageIsWrittenWithTheApplicationsMasks(Object page) {
        String seen = seen(masking().propertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE), page);

        assertThat(seen)
                .contains("\"content\":[{\"name\":\"Ann\",\"card\":\"****\"}]")
                .doesNotContain(NUMBER, "hunter2");
    }

    @Test
    void onlyWhatAnUnpagedPageLacksIsLeftOut() {
        JsonNode empty = JsonMapper.shared().readTree(seen(Page.empty()));
        JsonNode third = JsonMapper.shared().readTree(seen(new PageImpl<>(ONE, PageRequest.of(2, 1), 9)));

        assertThat(empty.get("totalElements").asInt()).isZero();
        assertThat(empty.get("pageable").propertyNames()).containsExactlyInAnyOrder("paged", "unpaged", "sort");
        assertThat(third.at("/pageable/pageNumber").asInt()).isEqualTo(2);
    }

    @Test
    void springDatasOwnModuleStillDecides() {
        var direct = new PageModule(new SpringDataWebSettings(PageSerializationMode.DIRECT));
        var viaDto = new PageModule(new SpringDataWebSettings(PageSerializationMode.VIA_DTO));

        assertThat(seen(masking().addModule(direct), new PageImpl<>(ONE)))
                .contains("\"pageable\":\"INSTANCE\"", "****");
        assertThat(seen(masking().addModule(viaDto), new PageImpl<>(ONE))).contains("\"page\":{", "****");
    }

    private static JsonMapper.Builder masking() {
        return JsonMapper.builder().addModule(new SimpleModule().addSerializer(Card.class, new Mask()));
    }
}
