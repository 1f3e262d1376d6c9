package dev.chai.test;

import dev.chai.test.Protocol.ErrorBody;
import dev.chai.test.ReceivedRequest.ToolResult;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * What a request says, in no protocol's terms, and the first rule that it breaks. A protocol fills it in while it reads
 * the history in order. The rules on pairing calls with results, which all providers share, are here.
 */
final class Prompt {

    String model = "";
    boolean streamed;
    boolean wantsUsage = true;
    final List<String> instructions = new ArrayList<>();
    final List<String> userTexts = new ArrayList<>();
    final List<String> toolNames = new ArrayList<>();
    final List<ToolResult> results = new ArrayList<>();
    int latestResults;

    /** Set if the model binds its reasoning to what came before it. */
    @Nullable
    ThinkingBinding binding;

    @Nullable
    String violation;

    /** The answer to the violation, if it is more than the protocol's plain 400. */
    @Nullable
    ErrorBody error;

    private @Nullable String violationInTurn;
    private final Map<String, String> unanswered = new LinkedHashMap<>();
    final boolean checksOrigin;

    Prompt(boolean checksOrigin) {
        this.checksOrigin = checksOrigin;
    }

    void require(boolean rule, String otherwise) {
        if (!rule && violation == null) {
            violation = otherwise;
        }
    }

    void refuse(String reason, ErrorBody answer) {
        if (violation == null) {
            violation = reason;
            error = answer;
        }
    }

    /** A rule about what a server issued, which cannot be judged once raw replies have passed on another's. */
    void requireOfOrigin(boolean rule, String otherwise) {
        require(rule || !checksOrigin, otherwise);
    }

    /** A rule that no longer matters once the user has spoken again. */
    void requireInCurrentTurn(boolean rule, String otherwise) {
        if (!rule && violationInTurn == null) {
            violationInTurn = otherwise;
        }
    }

    void tool(String name, Pattern valid) {
        require(valid.matcher(name).matches(), "Tool name '" + name + "' does not match " + valid + ".");
        require(!toolNames.contains(name), "Tool names must be unique, but '" + name + "' is repeated.");
        toolNames.add(name);
    }

    void requireOffered(String name) {
        require(toolNames.contains(name), "The tool choice names '" + name + "', which is not among the tools.");
    }

    void userText(String text) {
        userInput();
        userTexts.add(text);
    }

    /** The user says or attaches something, which starts a new turn. */
    void userInput() {
        endOfResults();
        violationInTurn = null;
    }

    void call(String id, String name) {
        require(!id.isEmpty() && !name.isEmpty(), "A tool call needs an id and a name.");
        require(unanswered.put(id, name) == null, "Tool call ids must be unique, but '" + id + "' is repeated.");
        latestResults = 0;
    }

    void result(String id, String content) {
        String name = unanswered.remove(id);
        require(name != null, "The tool result for '" + id + "' answers no tool call of the turn before it.");
        results.add(new ToolResult(id, name == null ? "" : name, content));
        latestResults++;
    }

    /** Called when the next item of the history is not a tool result. */
    void endOfResults() {
        requireAnswered();
        latestResults = 0;
    }

    void endOfHistory() {
        require(!model.isEmpty(), "The request names no model.");
        requireAnswered();
        if (violationInTurn != null) {
            require(false, violationInTurn);
        }
    }

    private void requireAnswered() {
        if (!unanswered.isEmpty()) {
            require(false, "Each tool call must be followed directly by its result. These have none: " + unanswered);
            unanswered.clear();
        }
    }
}
