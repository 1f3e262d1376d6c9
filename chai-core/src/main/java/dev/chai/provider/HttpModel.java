package dev.chai.provider;

import dev.chai.model.ChatModel;
import dev.chai.model.ModelEvent;
import dev.chai.model.ModelInfo;
import dev.chai.model.ModelRequest;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import reactor.core.publisher.Flux;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/** One model of an {@link HttpProvider}. */
final class HttpModel implements ChatModel {

    /** What is prepared once for each protocol that the model is called by. */
    private record Endpoint(Protocol protocol, URI plain, URI streamed, String issuer, RequestEncoder encoder) {}

    private final HttpProvider provider;
    private final String name;
    private final Target target;
    private final Endpoint usual;
    private final Map<Protocol, Endpoint> others = new ConcurrentHashMap<>();

    HttpModel(HttpProvider provider, Target target) {
        this.provider = provider;
        this.name = provider.name() + ":" + target.model();
        this.target = target;
        this.usual = endpoint(provider.protocol, List.of());
    }

    @Override
    public Flux<ModelEvent> call(ModelRequest request) {
        return Flux.defer(() -> {
            Endpoint endpoint = endpointFor(request);
            URI uri = request.streamed() ? endpoint.streamed : endpoint.plain;
            return new Exchange(provider, endpoint.protocol, name, endpoint.issuer, request.memo())
                    .run(uri, () -> endpoint.encoder.encode(request));
        });
    }

    @Override
    public String name() {
        return name;
    }

    @Override
    public ModelInfo info() {
        return target.info();
    }

    private Endpoint endpointFor(ModelRequest request) {
        Protocol chosen = usual.protocol.replacementFor(target, request, () -> extraBody(request));
        return chosen == null ? usual : others.computeIfAbsent(chosen, this::replacement);
    }

    private Endpoint replacement(Protocol other) {
        String note = "the request is sent by " + other.name() + ": the model refuses it on " + usual.protocol.name();
        return endpoint(other, List.of(note));
    }

    private JsonNode extraBody(ModelRequest request) {
        ObjectNode fields = Json.object();
        usual.encoder.extraBodies(request.options()).forEach(extra -> Json.merge(fields, extra));
        return fields;
    }

    private Endpoint endpoint(Protocol protocol, List<String> notes) {
        // State outlives a change of model, but behind a gateway one vendor cannot read another's.
        String issuer =
                provider.name() + "/" + protocol.name() + (target.vendor().isEmpty() ? "" : "/" + target.vendor());
        URI plain = provider.baseUrl.resolve(protocol.path(target.model(), false));
        URI streamed = provider.baseUrl.resolve(protocol.path(target.model(), true));
        Consumer<String> log = note -> provider.logOnce(name + ": " + note);
        RequestEncoder encoder = new RequestEncoder(protocol, target, issuer, provider.extraBody, notes, log);
        return new Endpoint(protocol, plain, streamed, issuer, encoder);
    }
}
