package dev.chai.provider;

import dev.chai.model.ChatModel;

/** A source of models, such as one vendor account or one server. */
public interface ModelProvider {

    /** The part before the colon in {@code provider:model}. */
    String name();

    /** A model named {@code provider:model}. Take one for each agent, since it keeps that agent's encoded tools. */
    ChatModel model(String modelName);
}
