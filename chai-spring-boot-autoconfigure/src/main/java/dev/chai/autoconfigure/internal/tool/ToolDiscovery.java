package dev.chai.autoconfigure.internal.tool;

import dev.chai.autoconfigure.internal.properties.ChaiConfigurationException;
import dev.chai.autoconfigure.internal.properties.PropertyValues.Setting;
import dev.chai.tool.Tool;
import dev.chai.tool.Tools;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.SpringProxy;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.aop.framework.autoproxy.AutoProxyUtils;
import org.springframework.aop.scope.ScopedProxyUtils;
import org.springframework.beans.factory.BeanCreationException;
import org.springframework.beans.factory.BeanCurrentlyInCreationException;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.FactoryBean;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.context.annotation.Lazy;

/**
 * Finds tools from the types of beans, so that a tool's bean may be lazy or may depend on the agent that calls it. A
 * bean is created here only if nothing else can tell what tools it has.
 */
public final class ToolDiscovery implements SmartInitializingSingleton {

    /** A bean with the class that declares its methods, and the class that callers see, which may be a proxy. */
    private record BeanType(String name, Class<?> declaring, Class<?> exposed) {}

    private record BeanReference(BeanFactory beans, String name) implements Supplier<Object> {
        @Override
        public Object get() {
            return beans.getBean(name);
        }
    }

    private final ConfigurableListableBeanFactory beans;
    private final boolean lazyByDefault;
    private final Map<BeanType, List<Tool>> scanned = new ConcurrentHashMap<>();
    private final Map<String, List<Tool>> toolBeans = new ConcurrentHashMap<>();
    private final Map<Setting<List<String>>, List<Tool>> selected = new ConcurrentHashMap<>();

    public ToolDiscovery(ConfigurableListableBeanFactory beans, boolean lazyByDefault) {
        this.beans = beans;
        this.lazyByDefault = lazyByDefault;
    }

    /** The tools that an agent lists. */
    public List<Tool> select(Setting<List<String>> wanted) {
        List<Tool> tools = wanted.value().isEmpty() ? List.of() : find(wanted);
        selected.put(wanted, tools);
        return tools;
    }

    /** Checks each agent's tools again, because agents are often built before the tools' beans and proxies exist. */
    @Override
    public void afterSingletonsInstantiated() {
        selected.forEach((wanted, given) -> {
            for (Tool tool : wanted.value().isEmpty() ? given : find(wanted)) {
                if (given.stream().noneMatch(other -> sameDeclaration(tool, other))) {
                    throw new ChaiConfigurationException(
                            wanted.property() + " includes \"" + tool.spec().name() + "\" (" + tool
                                    + "), but the agent had to be built before that was known.",
                            "Declare the class as the return type of its @Bean method, or have the bean take an"
                                    + " ObjectProvider<Agent> in place of the Agent.");
                }
            }
        });
    }

    private static boolean sameDeclaration(Tool one, Tool other) {
        return one.spec().name().equals(other.spec().name()) && one.policy().equals(other.policy());
    }

    private List<Tool> find(Setting<List<String>> wanted) {
        List<String> names =
                wanted.value().stream().map(String::strip).distinct().toList();
        Map<String, Tool> found = scan();
        List<BeanCreationException> cycles = new ArrayList<>();
        if (!found.keySet().containsAll(names)) {
            createOpaqueBeans(cycles);
            found = scan();
        }
        for (String name : names) {
            if (!name.equals("*") && !found.containsKey(name)) {
                BeanCreationException cycle = cycles.isEmpty() ? null : cycles.get(0);
                throw new ChaiConfigurationException(
                        wanted.property() + " names the tool \"" + name + "\", which no bean declares.",
                        "Use one of " + found.keySet() + ". A tool is a @ChaiTool method of a bean, or a Tool bean."
                                + (cycle == null
                                        ? ""
                                        : " If the bean \"" + cycle.getBeanName() + "\" has it, have that bean take an"
                                                + " ObjectProvider<Agent> in place of the Agent."),
                        cycle);
            }
        }
        return names.contains("*")
                ? List.copyOf(found.values())
                : names.stream().map(found::get).toList();
    }

    /** All tools that are known without creating a bean, by name. */
    private Map<String, Tool> scan() {
        Map<String, Tool> tools = new TreeMap<>();
        Map<String, String> owners = new TreeMap<>();
        for (String bean : beans.getBeanNamesForType(Object.class, true, false)) {
            for (Tool tool : toolsOf(bean)) {
                String name = tool.spec().name();
                String other = owners.putIfAbsent(name, bean);
                if (other != null && !tool.equals(tools.get(name))) {
                    throw new ChaiConfigurationException(
                            "The beans \"" + other + "\" and \"" + bean + "\" both have a tool named \"" + name + "\".",
                            "Rename one, for example with @ChaiTool(name = \"...\").");
                }
                tools.put(name, tool);
            }
        }
        return tools;
    }

    private List<Tool> toolsOf(String bean) {
        BeanType type = ScopedProxyUtils.isScopedTarget(bean) ? null : typeOf(bean);
        if (type == null) {
            return List.of();
        }
        if (!ToolSourceBeans.isSource(type.exposed)) {
            return methodsOf(type);
        }
        List<Tool> supplied =
                beans.containsSingleton(bean) ? suppliedBy(bean) : toolBeans.getOrDefault(bean, List.of());
        return Stream.concat(supplied.stream(), methodsOf(type).stream()).toList();
    }

    /** Asks each bean once, since a ToolCallbackProvider may go to the network for its answer. */
    private List<Tool> suppliedBy(String bean) {
        List<Tool> tools = toolBeans.get(bean);
        if (tools == null) {
            Object source = beans.getBean(bean);
            tools = usable(bean, () -> ToolSourceBeans.toolsOf(source));
            toolBeans.put(bean, tools);
        }
        return tools;
    }

    private List<Tool> methodsOf(BeanType type) {
        if (type.declaring.getName().startsWith("org.springframework.") && !Proxy.isProxyClass(type.exposed)) {
            return List.of();
        }
        List<Tool> tools = scanned.get(type);
        if (tools == null) {
            tools = declaredBy(type);
            scanned.put(type, tools);
        }
        return tools;
    }

    private List<Tool> declaredBy(BeanType type) {
        try {
            BeanReference instance = new BeanReference(beans, type.name);
            return usable(type.name, () -> Tools.from(type.declaring, type.exposed, instance, beans));
        } catch (IllegalStateException e) {
            // A library's bean may have methods that name classes which the application does not have.
            if (e.getCause() instanceof LinkageError) {
                return List.of();
            }
            throw e;
        }
    }

    private static List<Tool> usable(String bean, Supplier<List<Tool>> tools) {
        try {
            return tools.get();
        } catch (IllegalArgumentException e) {
            throw new ChaiConfigurationException(
                    "The bean \"" + bean + "\" has a tool that cannot be used.", String.valueOf(e.getMessage()), e);
        }
    }

    private @Nullable BeanType typeOf(String bean) {
        Class<?> exposed = beans.getType(bean, false);
        String scopedTarget = ScopedProxyUtils.getTargetBeanName(bean);
        BeanType target = beans.containsBeanDefinition(scopedTarget) ? typeOf(scopedTarget) : null;
        if (target != null) {
            // Until a scoped proxy is made, Spring cannot tell its class.
            Class<?> proxy = exposed != null && SpringProxy.class.isAssignableFrom(exposed) ? exposed : target.exposed;
            return new BeanType(bean, target.declaring, proxy);
        } else if (exposed == null) {
            return null;
        }
        Object instance = beans.containsSingleton(bean) ? beans.getSingleton(bean) : null;
        Class<?> declaring = exposed;
        if (instance != null && !(instance instanceof FactoryBean)) {
            declaring = AopProxyUtils.ultimateTargetClass(instance);
        } else if (beans.containsBeanDefinition(bean)
                && beans.getMergedBeanDefinition(bean).getAttribute(AutoProxyUtils.ORIGINAL_TARGET_CLASS_ATTRIBUTE)
                        instanceof Class<?> original) {
            declaring = original;
        }
        return new BeanType(bean, declaring, exposed);
    }

    /** Creates the beans that supply tools, and the beans whose class is hidden behind a {@code @Bean} method's type. */
    private void createOpaqueBeans(List<BeanCreationException> cycles) {
        for (String bean : beans.getBeanDefinitionNames()) {
            BeanType type = beans.getBeanDefinition(bean).isAbstract() ? null : typeOf(bean);
            if (type == null || ScopedProxyUtils.isScopedTarget(bean)) {
                continue;
            }
            try {
                if (ToolSourceBeans.isSource(type.exposed)) {
                    suppliedBy(bean);
                } else if (mayHideTools(type)) {
                    beans.getBean(bean);
                }
            } catch (BeanCreationException e) {
                // The bean needs the agent that is being built. afterSingletonsInstantiated reports any missed tool.
                if (!e.contains(BeanCurrentlyInCreationException.class)) {
                    throw e;
                }
                cycles.add(e);
            }
        }
    }

    private boolean mayHideTools(BeanType type) {
        RootBeanDefinition definition = (RootBeanDefinition) beans.getMergedBeanDefinition(type.name);
        Method method = definition.getResolvedFactoryMethod();
        if (method == null
                || !definition.isSingleton()
                || !Modifier.isAbstract(type.declaring.getModifiers())
                || isLibrary(type.declaring)
                || isLibrary(method.getDeclaringClass())) {
            return false;
        }
        // An application has the same tools with and without spring.main.lazy-initialization.
        return !definition.isLazyInit()
                || (lazyByDefault
                        && !method.isAnnotationPresent(Lazy.class)
                        && toolsOf(type.name).isEmpty());
    }

    private static boolean isLibrary(Class<?> type) {
        return type.getName().startsWith("org.springframework.") || type.isAnnotationPresent(AutoConfiguration.class);
    }
}
