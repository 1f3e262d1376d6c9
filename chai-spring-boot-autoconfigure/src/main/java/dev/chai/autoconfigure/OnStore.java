package dev.chai.autoconfigure;

import org.springframework.context.annotation.Condition;
import org.springframework.context.annotation.ConditionContext;
import org.springframework.core.type.AnnotatedTypeMetadata;

/** Conditions on the bound {@code chai.store}. Boot's own compare text, and would miss {@code "jdbc "} or "yes". */
interface OnStore extends Condition {

    boolean matches(StoreProperties store);

    @Override
    default boolean matches(ConditionContext context, AnnotatedTypeMetadata metadata) {
        return matches(StrictBinding.bind(context.getEnvironment(), "store", StoreProperties.class));
    }

    final class Memory implements OnStore {
        @Override
        public boolean matches(StoreProperties store) {
            return store.type() == StoreProperties.Type.MEMORY;
        }
    }

    final class Jdbc implements OnStore {
        @Override
        public boolean matches(StoreProperties store) {
            return store.type() == StoreProperties.Type.JDBC;
        }
    }

    final class Traces implements OnStore {
        @Override
        public boolean matches(StoreProperties store) {
            return store.traces();
        }
    }
}
