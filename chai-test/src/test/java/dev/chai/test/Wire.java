package dev.chai.test;

import java.io.IOException;
import java.net.http.HttpResponse;
import java.util.stream.Collectors;
import tools.jackson.databind.JsonNode;

/** How a client words the same conversation in each protocol. JSON is written with ' for ". */
enum Wire {
    CHAT(
            "/chat/completions",
            "{'model':'m','tools':[{'type':'function','function':{'name':'f'}}],"
                    + "'messages':[{'role':'system','content':'Be brief'},%s]%s}",
            "{'role':'user','content':'%s'}",
            "[DONE]"),
    RESPONSES(
            "/responses",
            "{'model':'m','instructions':'Be brief','tools':[{'type':'function','name':'f'}],'input':[%s]%s}",
            "{'role':'user','content':[{'type':'input_text','text':'%s'}]}",
            "response.completed"),
    ANTHROPIC(
            "/messages",
            "{'model':'m','max_tokens':2000,'system':'Be brief',"
                    + "'tools':[{'name':'f','input_schema':{'type':'object'}}],'messages':[%s]%s}",
            "{'role':'user','content':'%s'}",
            "message_stop"),
    GEMINI(
            "/models/m:generateContent",
            "{'system_instruction':{'parts':[{'text':'Be brief'}]},"
                    + "'tools':[{'functionDeclarations':[{'name':'f'}]}],'contents':[%s]%s}",
            "{'role':'user','parts':[{'text':'%s'}]}",
            "finishReason");

    final String endMarker;
    private final String path;
    private final String envelope;
    private final String user;

    Wire(String path, String envelope, String user, String endMarker) {
        this.path = path;
        this.envelope = envelope;
        this.user = user;
        this.endMarker = endMarker;
    }

    String path(boolean stream) {
        return stream && this == GEMINI ? "/models/m:streamGenerateContent?alt=sse" : path;
    }

    String user(String text) {
        return user.formatted(text);
    }

    /** A request whose history is the user's "Hi" and then these items. */
    String body(boolean stream, String... history) {
        String options = this == CHAT ? ",'stream':true,'stream_options':{'include_usage':true}" : ",'stream':true";
        String items = user("Hi") + (history.length == 0 ? "" : "," + String.join(",", history));
        return envelope.formatted(items, stream && this != GEMINI ? options : "");
    }

    HttpResponse<String> post(Client client, boolean stream, String... history)
            throws IOException, InterruptedException {
        return client.post(path(stream), body(stream, history));
    }

    /** A plain reply as history. */
    String echo(JsonNode reply) {
        return switch (this) {
            case CHAT -> reply.at("/choices/0/message").toString();
            case RESPONSES ->
                reply.path("output").valueStream().map(JsonNode::toString).collect(Collectors.joining(","));
            case ANTHROPIC -> "{'role':'assistant','content':" + reply.path("content") + "}";
            case GEMINI -> reply.at("/candidates/0/content").toString();
        };
    }

    /** A result "r0", "r1" and so on for each of a plain reply's calls. */
    String results(JsonNode reply) {
        String format = switch (this) {
            case CHAT -> "{'role':'tool','tool_call_id':'%s','content':'r%d'}";
            case RESPONSES -> "{'type':'function_call_output','call_id':'%s','output':'r%d'}";
            case ANTHROPIC -> "{'type':'tool_result','tool_use_id':'%s','content':'r%d'}";
            case GEMINI -> "{'functionResponse':{'name':'f','id':'%s','response':{'output':'r%d'}}}";
        };
        var calls = reply.findParents(this == CHAT ? "function" : "name");
        StringBuilder results = new StringBuilder();
        for (int i = 0; i < calls.size(); i++) {
            String id = calls.get(i).path(this == RESPONSES ? "call_id" : "id").stringValue();
            results.append(i == 0 ? "" : ",").append(format.formatted(id, i));
        }
        return switch (this) {
            case CHAT, RESPONSES -> results.toString();
            case ANTHROPIC -> "{'role':'user','content':[" + results + "]}";
            case GEMINI -> "{'role':'user','parts':[" + results + "]}";
        };
    }
}
