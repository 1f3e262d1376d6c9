package dev.chai.autoconfigure.internal.tool;

import dev.chai.tool.ChaiTool;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.boot.LazyInitializationExcludeFilter;
import org.springframework.core.MethodIntrospector;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.util.ReflectionUtils.MethodFilter;

/**
 * Keeps tools' beans out of {@code spring.main.lazy-initialization}. After start-up Spring creates one singleton at a
 * time, so a tool's thread could not create its bean while another bean's constructor waits for the run.
 */
public final class ToolLazyInitializationExcludeFilter implements LazyInitializationExcludeFilter {

    private static final MethodFilter TOOLS = method -> AnnotatedElementUtils.hasAnnotation(method, ChaiTool.class);

    @Override
    public boolean isExcluded(String name, BeanDefinition definition, Class<?> type) {
        try {
            return !type.getName().startsWith("org.springframework.")
                    && !MethodIntrospector.selectMethods(type, TOOLS).isEmpty();
        } catch (IllegalStateException e) {
            // The bean's methods name missing classes, so ToolDiscovery finds no tools in the bean either.
            return false;
        }
    }
}
