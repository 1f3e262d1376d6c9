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
    record Planner(
            ChatModel model,
            @Nullable String instructions,
            Toolbox tools,
            ToolChoice toolChoice,
            ModelOptions options,
            @Nullable String outputSchema) {

        /** The agent's instructions and extra body are not stored with a run, so a resumed run gets the current ones. */
        static Planner of(AgentRuntime agent, ChatModel model, Checkpoint.Settings run) {
            String extraBody = agent.settings().options().extraBody();
            return new Planner(
                    model,
                    run.instructions() != null ? run.instructions() : agent.instructions(),
                    agent.toolbox(),
                    run.toolChoice(),
                    extraBody == null || run.options().extraBody() != null
                            ? run.options()
                            : run.options().withExtraBody(extraBody),
                    run.outputSchema());
        }

        StepPlan plan(int number, List<Message> messages) {
            // Requiring a tool in every step would never let the model answer.
            ToolChoice choice =
                    number > 1 && toolChoice.mode() == ToolChoice.Mode.REQUIRED ? ToolChoice.AUTO : toolChoice;
            return new StepPlan(number, model, instructions, tools, choice, messages, options, outputSchema);
        }
    }

    StepPlan withMessages(List<Message> other) {
        return new StepPlan(number, model, instructions, tools, toolChoice, other, options, outputSchema);
    }
}
