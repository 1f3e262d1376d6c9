package dev.chai.test;

import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.opentest4j.TestAbortedException;

/** Resets a script before each test and verifies it afterwards. */
abstract class ScriptLifecycle implements BeforeEachCallback, AfterEachCallback {

    abstract @Nullable FakeProvider provider(ExtensionContext context);

    @Override
    public void beforeEach(ExtensionContext context) {
        FakeProvider fake = provider(context);
        if (fake != null) {
            fake.reset();
            // As a Runnable, since the store closes what is AutoCloseable and a cached context outlives the test.
            store(context).put(Runnable.class, (Runnable) fake::verify);
        }
    }

    /** JUnit adds what this throws to a test's own failure as suppressed, but would let it turn a skip into a failure. */
    @Override
    public void afterEach(ExtensionContext context) {
        Runnable verify = store(context).remove(Runnable.class, Runnable.class);
        if (verify != null && !(context.getExecutionException().orElse(null) instanceof TestAbortedException)) {
            verify.run();
        }
    }

    ExtensionContext.Store store(ExtensionContext context) {
        return context.getStore(ExtensionContext.Namespace.create(getClass()));
    }
}
