package dev.chai;

import dev.chai.model.ToolSpec;
import dev.chai.tool.Tool;
import dev.chai.tool.ToolContext;
import dev.chai.tool.ToolPolicy;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;

/** A tool whose calls wait until a test ends them. */
public final class Gate implements Tool {

    /** One call, as the tool saw it. */
    public record Call(
            String arguments, ToolContext context, CompletableFuture<Object> result, CountDownLatch interrupted) {

        public void finish(Object value) {
            result.complete(value);
        }

        public void fail(Exception error) {
            result.complete(error);
        }

        public void awaitInterrupt() {
            Rig.await(() -> interrupted.getCount() == 0);
        }
    }

    public final List<Call> calls = new CopyOnWriteArrayList<>();

    private final String name;
    private final ToolPolicy policy;
    private final boolean obeysInterrupt;

    private Gate(String name, ToolPolicy policy, boolean obeysInterrupt) {
        this.name = name;
        this.policy = policy;
        this.obeysInterrupt = obeysInterrupt;
    }

    public static Gate obedient(String name) {
        return new Gate(name, ToolPolicy.DEFAULT, true);
    }

    public static Gate stubborn(String name) {
        return new Gate(name, ToolPolicy.DEFAULT, false);
    }

    public Gate with(ToolPolicy other) {
        return new Gate(name, other, obeysInterrupt);
    }

    public Call awaitCall(int index) {
        Rig.await(() -> calls.size() > index);
        return calls.get(index);
    }

    @Override
    public ToolSpec spec() {
        return new ToolSpec(name, "Waits", "{\"type\":\"object\",\"properties\":{}}");
    }

    @Override
    public ToolPolicy policy() {
        return policy;
    }

    @Override
    public Object call(String arguments, ToolContext context) throws Exception {
        Call call = new Call(arguments, context, new CompletableFuture<>(), new CountDownLatch(1));
        calls.add(call);
        while (true) {
            try {
                Object result = call.result.get();
                if (result instanceof Exception error) {
                    throw error;
                }
                return result;
            } catch (InterruptedException e) {
                call.interrupted.countDown();
                if (obeysInterrupt) {
                    throw e;
                }
            }
        }
    }
}
