package dev.chai.mcp;

import dev.chai.tool.Tool;
import dev.chai.tool.ToolContext;
import java.lang.reflect.Proxy;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;

/** Calls a tool with no agent, for a test that decides when the call is stopped and sees how it ends. */
final class DirectCall {

    final CompletableFuture<String> result;
    private final CompletableFuture<Boolean> stopped = new CompletableFuture<>();

    @SuppressWarnings("unchecked")
    DirectCall(McpServer server, String name, String arguments) {
        Tool tool = server.tools().stream()
                .filter(listed -> listed.spec().name().equals(name))
                .findFirst()
                .orElseThrow();
        var context = (ToolContext) Proxy.newProxyInstance(
                ToolContext.class.getClassLoader(),
                new Class<?>[] {ToolContext.class},
                (self, method, args) -> switch (method.getName()) {
                    case "isCancelled" -> stopped.isDone();
                    case "onCancel" -> stopped.thenRun((Runnable) args[0]);
                    default -> "key";
                });
        try {
            result = (CompletableFuture<String>) Objects.requireNonNull(tool.call(arguments, context));
        } catch (Exception e) {
            throw new AssertionError(e);
        }
    }

    void stop() {
        stopped.complete(true);
    }
}
