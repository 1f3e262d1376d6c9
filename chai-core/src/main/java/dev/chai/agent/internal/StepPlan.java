package dev.chai.agent.internal;

import dev.chai.conversation.internal.Checkpoint;
import dev.chai.model.ChatModel;
import dev.chai.model.Message;
import dev.chai.model.ModelOptions;
import dev.chai.model.ToolChoice;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * All that one step uses. The model is offered these tools, and only these can run.
 *
 * @param number counts from 1
 */
record StepPlan(
        int number,
        ChatModel model,
        @Nullable String instructions,
        Toolbox tools,
        ToolChoice toolChoice,
        List<Message> messages,
        ModelOptions options,
        @Nullable String outputSchema) {

    /** Makes the plan of each step of one run. */
    record Planner(ChatModel model, @Nullable String agentInstructions, Toolbox tools, Checkpoint.Settings request) {

        StepPlan plan(int number, List<Message> messages) {
            // Requiring a tool in every step would never let the model answer.
            boolean requiredOnce = number > 1 && request.toolChoice().mode() == ToolChoice.Mode.REQUIRED;
            return new StepPlan(
                    number,
                    model,
                    request.instructions() != null ? request.instructions() : agentInstructions,
                    tools,
                    requiredOnce ? ToolChoice.AUTO : request.toolChoice(),
                    messages,
                    request.options(),
                    request.outputSchema());
        }
    }

    StepPlan withMessages(List<Message> other) {
        return new StepPlan(number, model, instructions, tools, toolChoice, other, options, outputSchema);
    }
}
