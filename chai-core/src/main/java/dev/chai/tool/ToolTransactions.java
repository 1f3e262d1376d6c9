package dev.chai.tool;

import dev.chai.tool.internal.execution.TransactionGate;
import java.lang.reflect.Modifier;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.Advisor;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.transaction.ConfigurableTransactionManager;
import org.springframework.transaction.TransactionManager;
import org.springframework.transaction.interceptor.TransactionAspectSupport;
import org.springframework.transaction.reactive.TransactionalOperator;
import org.springframework.transaction.support.TransactionOperations;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/**
 * Keeps the transactions of a tool call that timed out or was cancelled from committing. Spring Boot applications have
 * this bean. In a plain Spring context, declare the bean yourself; with no context, call {@link #guard}.
 */
public final class ToolTransactions implements BeanPostProcessor {

    private static final boolean TRANSACTIONS = ClassUtils.isPresent(
            "org.springframework.transaction.ConfigurableTransactionManager", ToolTransactions.class.getClassLoader());

    /**
     * Guards a transaction manager, or the managers in an object's fields, its templates or its proxy's advice.
     * Transactions outside tool calls are left as they are.
     */
    public static void guard(Object managerOrHolder) {
        if (TRANSACTIONS) {
            Managers.guard(managerOrHolder, true);
        }
    }

    /** Runs before any proxy is made, and finds a manager that a bean has made for itself. */
    @Override
    public Object postProcessBeforeInitialization(Object bean, String name) {
        guard(bean);
        return bean;
    }

    /** Finds a manager that a factory bean or an init method has made. */
    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        guard(bean);
        return bean;
    }

    /** Loaded only with Spring's transaction support. */
    private static final class Managers {

        static void guard(@Nullable Object holder, boolean withFields) {
            if (holder instanceof Advised proxy) {
                for (Advisor advisor : proxy.getAdvisors()) {
                    guard(advisor.getAdvice(), false);
                }
                guard(AopProxyUtils.getSingletonTarget(proxy), withFields);
            } else if (holder instanceof ConfigurableTransactionManager manager) {
                TransactionGate.addTo(manager);
            } else if (holder instanceof TransactionTemplate template) {
                guard(template.getTransactionManager(), false);
            } else if (holder instanceof TransactionAspectSupport advice) {
                guard(advice.getTransactionManager(), false);
            } else if (holder != null && (withFields || holder instanceof TransactionalOperator)) {
                guardFields(holder);
            }
        }

        private static void guardFields(Object holder) {
            try {
                ReflectionUtils.doWithFields(
                        holder.getClass(),
                        field -> guard(field.trySetAccessible() ? field.get(holder) : null, false),
                        field -> !Modifier.isStatic(field.getModifiers()) && mayHoldManager(field.getType()));
            } catch (IllegalStateException e) {
                // A library's bean may have fields of classes that the application does not have.
            }
        }

        private static boolean mayHoldManager(Class<?> type) {
            return TransactionManager.class.isAssignableFrom(type)
                    || TransactionOperations.class.isAssignableFrom(type)
                    || TransactionalOperator.class.isAssignableFrom(type);
        }
    }
}
