package dev.chai.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.support.DefaultListableBeanFactory;
import org.springframework.boot.autoconfigure.AutoConfigurationImportSelector;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.core.type.AnnotationMetadata;
import org.springframework.mock.env.MockEnvironment;

class ExclusionTest {

    @EnableAutoConfiguration
    static class Application {}

    @Test
    void excludesAnAutoConfigurationByTheNameThatItHadBeforeItMoved() {
        String oldNames = List.of("Endpoint", "Health", "Mcp", "Mvc", "Observation", "Store", "Viewer").stream()
                .map(concern -> "dev.chai.autoconfigure.Chai" + concern + "AutoConfiguration")
                .collect(Collectors.joining(","));

        assertThat(imports("")).hasSizeGreaterThanOrEqualTo(8);
        assertThat(imports(oldNames)).containsExactly(ChaiAutoConfiguration.class.getName());
    }

    private static List<String> imports(String excluded) {
        AutoConfigurationImportSelector selector = new AutoConfigurationImportSelector();
        selector.setBeanFactory(new DefaultListableBeanFactory());
        selector.setBeanClassLoader(Application.class.getClassLoader());
        selector.setEnvironment(new MockEnvironment().withProperty("spring.autoconfigure.exclude", excluded));
        return Arrays.stream(selector.selectImports(AnnotationMetadata.introspect(Application.class)))
                .filter(name -> name.startsWith("dev.chai.autoconfigure."))
                .toList();
    }
}
