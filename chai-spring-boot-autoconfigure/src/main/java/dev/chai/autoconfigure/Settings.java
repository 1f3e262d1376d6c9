package dev.chai.autoconfigure;

import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ListableBeanFactory;

/** Carries properties over to the builders of chai-core, which check them. */
final class Settings {

    private static final Pattern PLACEHOLDER = Pattern.compile("\\$\\{[\\w.-]*}");

    private Settings() {}

    /** The text without the white space around it; null if that is all there is, as after {@code key:} in YAML. */
    static @Nullable String text(@Nullable String text) {
        return text == null || text.isBlank() ? null : text.strip();
    }

    static <T> void ifSet(@Nullable T value, Consumer<T> setter) {
        if (value != null) {
            setter.accept(value);
        }
    }

    /** A builder's complaint starts with the setting's name, so after {@code prefix} it names the whole property. */
    static <T> T under(String prefix, Supplier<T> step) {
        try {
            return step.get();
        } catch (IllegalArgumentException e) {
            String message = String.valueOf(e.getMessage());
            throw new ChaiConfigurationException(
                    prefix + (message.matches("(?s)[a-z].*") ? "." : ": ") + message + ".",
                    "Correct the value, or remove it to get the default.");
        }
    }

    /** The bean that a property names. */
    static <T> T bean(ListableBeanFactory beans, String name, Class<T> type, String property) {
        if (!beans.containsBean(name) || !beans.isTypeMatch(name, type)) {
            throw new ChaiConfigurationException(
                    property + " names the bean \"" + name + "\", but no " + type.getSimpleName() + " has that name.",
                    "Name a bean of type " + type.getName() + ": " + List.of(beans.getBeanNamesForType(type)) + ".");
        }
        return beans.getBean(name, type);
    }

    /** Boot leaves a placeholder that it cannot resolve as it is, and that text would be sent as the key. */
    static String resolved(String setting, String value) {
        Matcher placeholder = PLACEHOLDER.matcher(value);
        if (placeholder.find()) {
            throw new IllegalArgumentException(setting + " refers to " + placeholder.group() + ", which is not set");
        }
        return value;
    }
}
