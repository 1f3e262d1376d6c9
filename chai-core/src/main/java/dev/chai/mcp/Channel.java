package dev.chai.mcp;

import io.modelcontextprotocol.json.McpJsonMapper;
import io.modelcontextprotocol.json.jackson3.JacksonMcpJsonMapper;
import io.modelcontextprotocol.modern.JsonRpc.JSONRPCMessage;
import io.modelcontextprotocol.modern.JsonRpc.JSONRPCNotification;
import io.modelcontextprotocol.modern.JsonRpc.JSONRPCRequest;
import io.modelcontextprotocol.modern.JsonRpc.JSONRPCResponse;
import io.modelcontextprotocol.modern.client.transport.McpTransportRequest;
import java.util.Map;
import reactor.core.publisher.Mono;
import tools.jackson.databind.DeserializationFeature;
import tools.jackson.databind.json.JsonMapper;

/**
 * Carries messages of either protocol generation to one server. Each of the SDK's transports speaks only one
 * generation. Its older transports cannot cancel a request or fail it when the server dies, and its newer transports
 * cannot shake hands or answer a ping.
 */
interface Channel {

    JsonMapper MAPPER = JsonMapper.builder()
            .enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS)
            .build();

    McpJsonMapper JSON = new JacksonMcpJsonMapper(MAPPER);

    /**
     * Sends a request once, with no time limit. The reply is passed on by the thread that read it, which must not be held
     * up. Cancelling the subscription only stops the listening; the server is told through the tracker.
     */
    Mono<JSONRPCResponse> request(McpTransportRequest request, RequestTracker tracker);

    /** Sends a message that gets no answer. */
    Mono<Void> send(JSONRPCMessage message);

    /** False if the server may have gone, hung, or forgotten this client. */
    boolean isTrusted();

    /** Completes when nothing is left of the connection. Closing never fails, and may be repeated. */
    Mono<Void> close();

    static JSONRPCNotification cancellation(JSONRPCRequest request) {
        return new JSONRPCNotification("notifications/cancelled", Map.of("requestId", request.id()));
    }

    /** Chai offers a server no capabilities, so a ping is all that it may ask. */
    static JSONRPCResponse answer(JSONRPCRequest request) {
        return request.method().equals("ping")
                ? JSONRPCResponse.result(request.id(), Map.of())
                : JSONRPCResponse.error(request.id(), new JSONRPCResponse.JSONRPCError(-32601, "Method not found"));
    }
}
