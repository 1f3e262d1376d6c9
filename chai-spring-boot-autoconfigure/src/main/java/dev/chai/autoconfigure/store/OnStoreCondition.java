package dev.chai.autoconfigure.store;

import dev.chai.autoconfigure.internal.properties.StoreProperties;
import dev.chai.autoconfigure.internal.properties.StrictBinding;
import org.springframework.context.annotation.Condition;
import org.springframework.context.annotation.ConditionContext;
import org.springframework.core.type.AnnotatedTypeMetadata;

/** Conditions on the bound {@code chai.store}. Boot's conditions compare text, and would miss "jdbc " or "yes". */
interface OnStoreCondition extends Condition {

    boolean matches(StoreProperties store);

    @Override
    default boolean matches(ConditionContext context, AnnotatedTypeMetadata metadata) {
        return matches(StrictBinding.bind(context.getEnvironment(), "store", StoreProperties.class));
    }

    final class Memory implements OnStoreCondition {
        @Override
        public boolean matches(StoreProperties store) {
            return store.type() == StoreProperties.Type.MEMORY;
        }
    }

    final class Jdbc implements OnStoreCondition {
        @Override
        public boolean matches(StoreProperties store) {
            return store.type() == StoreProperties.Type.JDBC;
        }
    }

    final class Traces implements OnStoreCondition {
        @Override
        public boolean matches(StoreProperties store) {
            return store.traces();
        }
    }
}
