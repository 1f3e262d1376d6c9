package dev.chai.autoconfigure.internal.properties;

import java.math.BigDecimal;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.StreamSupport;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.bind.AbstractBindHandler;
import org.springframework.boot.context.properties.bind.BindContext;
import org.springframework.boot.context.properties.bind.BindHandler;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.source.ConfigurationProperty;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.boot.context.properties.source.ConfigurationPropertySource;
import org.springframework.boot.context.properties.source.IterableConfigurationPropertySource;
import org.springframework.boot.context.properties.source.UnboundElementsSourceFilter;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.convert.ConversionFailedException;
import org.springframework.core.env.Environment;
import org.springframework.util.unit.DataSize;

/**
 * Refuses unknown keys and bad values under {@code chai}. Boot's own strict mode would print a misplaced API key, and
 * takes a key with an empty value for an unknown one.
 */
public final class StrictBinding extends AbstractBindHandler {

    private static final ConfigurationPropertyName ROOT = ConfigurationPropertyName.of("chai");
    private static final ConfigurationPropertyName AGENTS = ROOT.append("agents");
    private static final ConfigurationPropertyName MODELS = ROOT.append("models");

    /** Accepts files and arguments, but not environment variables: Kubernetes may set CHAI_PORT. */
    private static final UnboundElementsSourceFilter CHECKED_SOURCES = new UnboundElementsSourceFilter();

    private final Map<ConfigurationPropertyName, Class<?>> known = new LinkedHashMap<>();

    public StrictBinding(BindHandler parent) {
        super(parent);
    }

    public static ChaiProperties bind(Environment environment) {
        return bind(environment, "", ChaiProperties.class);
    }

    /** Binds one group under {@code chai}. Unknown keys are refused only when all of {@code chai} is bound. */
    public static <T> T bind(Environment environment, String group, Class<T> type) {
        return Binder.get(environment)
                .bindOrCreate(ROOT.append(group), Bindable.of(type), new StrictBinding(BindHandler.DEFAULT));
    }

    /** A group of properties with none set. */
    public static <T> T unset(Class<T> group) {
        return new Binder().bindOrCreate("unset", group);
    }

    @Override
    public <T> @Nullable Bindable<T> onStart(ConfigurationPropertyName name, Bindable<T> target, BindContext context) {
        if (isUnderRoot(name) && !insideValue(name)) {
            known.put(name, target.getType().toClass());
        }
        return super.onStart(name, target, context);
    }

    @Override
    public @Nullable Object onFailure(
            ConfigurationPropertyName name, Bindable<?> target, BindContext context, Exception error) throws Exception {
        if (!isUnderRoot(name)) {
            return super.onFailure(name, target, context, error);
        }
        if (NestedExceptionUtils.getMostSpecificCause(error) instanceof ChaiConfigurationException mistake) {
            throw mistake;
        }
        Class<?> type = target.getType().toClass();
        // Boot ignores the white space that files and variables leave around every type of value but a Duration.
        if (type == Duration.class
                && error instanceof ConversionFailedException failed
                && failed.getValue() instanceof String text
                && !text.equals(text.strip())) {
            return text.strip();
        }
        ConfigurationPropertySource source = StreamSupport.stream(
                        context.getSources().spliterator(), false)
                .filter(candidate -> candidate.getConfigurationProperty(name) != null)
                .findFirst()
                .orElse(null);
        if (source != null && isGroup(type) && !CHECKED_SOURCES.apply(source)) {
            return null;
        }
        ConfigurationProperty property = source == null ? null : source.getConfigurationProperty(name);
        throw new ChaiConfigurationException(
                name + " has a value that is not valid" + origin(property) + ".", "Give it " + expected(type) + ".");
    }

    @Override
    public void onFinish(
            ConfigurationPropertyName name, Bindable<?> target, BindContext context, @Nullable Object result)
            throws Exception {
        for (ConfigurationPropertySource source : context.getSources()) {
            if (name.equals(ROOT)
                    && source instanceof IterableConfigurationPropertySource keys
                    && CHECKED_SOURCES.apply(source)) {
                keys.stream().filter(ROOT::isAncestorOf).forEach(key -> requireKnown(key, source));
                keys.stream().filter(AGENTS::isAncestorOf).forEach(key -> requireBound(key.chop(3), result));
            } else if (result instanceof ChaiProperties properties
                    && source instanceof IterableConfigurationPropertySource keys) {
                keys.stream().filter(AGENTS::isAncestorOf).forEach(key -> requireDeclared(key, source, properties));
            }
        }
        super.onFinish(name, target, context, result);
    }

    private void requireKnown(ConfigurationPropertyName key, ConfigurationPropertySource source) {
        // The elements of a list that another source overrides are never read.
        if (known.containsKey(key) || (key.isLastElementIndexed() && known.get(key.getParent()) == List.class)) {
            return;
        }
        ConfigurationPropertyName parent = key.getParent();
        while (!known.containsKey(parent)) {
            parent = parent.getParent();
        }
        List<String> siblings = known.keySet().stream()
                .filter(parent::isParentOf)
                .map(sibling -> sibling.getLastElement(ConfigurationPropertyName.Form.DASHED))
                .toList();
        throw new ChaiConfigurationException(
                key + " is not a property of Chai" + origin(source.getConfigurationProperty(key)) + ".",
                MODELS.isAncestorOf(key) && key.getNumberOfElements() > 4 && parent.getNumberOfElements() < 4
                        ? "Put a model's name that has a dot in brackets, as in \"[gpt-5.6]\"."
                        : siblings.isEmpty()
                                ? "Give " + parent + " one value; put JSON in quotes."
                                : "Under " + parent + " there are: " + String.join(", ", siblings) + ".");
    }

    /** Boot drops an entry whose values are all empty, which could leave the one agent with every tool in its place. */
    private static void requireBound(ConfigurationPropertyName entry, @Nullable Object result) {
        if (!(result instanceof ChaiProperties properties)
                || properties.agents().keySet().stream()
                        .noneMatch(name -> ConfigurationPropertyName.adapt("chai.agents." + name, '.')
                                .equals(entry))) {
            throw new ChaiConfigurationException(
                    entry + " has only empty values.", "Set one of its properties, such as " + entry + ".tools.");
        }
    }

    /** Boot drops CHAI_AGENTS_ORDER_DESK_TOOLS unless a file declares order-desk, and the one agent could take its place. */
    private static void requireDeclared(
            ConfigurationPropertyName key, ConfigurationPropertySource source, ChaiProperties properties) {
        String rest = letters(key.subName(2).toString());
        if (rest.matches(".+(model|tools)")
                && properties.agents().keySet().stream().noneMatch(name -> rest.startsWith(letters(name)))) {
            throw new ChaiConfigurationException(
                    key + " is for no agent" + origin(source.getConfigurationProperty(key)) + ".",
                    "Write the agent's name as one word, or declare it under chai.agents in a file.");
        }
    }

    private static String letters(String name) {
        return name.toLowerCase(Locale.ROOT).replaceAll("[-_.]", "");
    }

    /** Boot tries to bind what lies under a String to the String's getters. */
    private boolean insideValue(ConfigurationPropertyName name) {
        Class<?> parent = known.get(name.getParent());
        return parent != null && !isGroup(parent);
    }

    private static boolean isGroup(Class<?> type) {
        return type.isRecord() || type == Map.class;
    }

    private static boolean isUnderRoot(ConfigurationPropertyName name) {
        return ROOT.equals(name) || ROOT.isAncestorOf(name);
    }

    private static String origin(@Nullable ConfigurationProperty property) {
        return property == null || property.getOrigin() == null ? "" : " (" + property.getOrigin() + ")";
    }

    private static String expected(Class<?> type) {
        if (type == Duration.class) {
            return "a duration such as 15s, PT15S or 15000 (milliseconds)";
        } else if (type == DataSize.class) {
            return "a size such as 512KB or 2MB";
        } else if (type.isEnum()) {
            String constants = Arrays.toString(type.getEnumConstants());
            return "one of " + constants.toLowerCase(Locale.ROOT).replace('_', '-');
        } else if (isGroup(type)) {
            return "properties of its own, not one value";
        } else if (Collection.class.isAssignableFrom(type)) {
            return "a list of names, numbered from 0 with no gaps";
        } else if (type == Boolean.class || type == boolean.class) {
            return "true or false";
        }
        return type == Double.class || type == BigDecimal.class ? "a number" : "a whole number";
    }
}
