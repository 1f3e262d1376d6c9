package dev.chai.servers;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * A one-layer Llama whose weights are set, not trained, so that a real server runs it and a test knows what it says.
 *
 * <p>Each rule has a cue and the pieces to say. Of the rules whose cue is anywhere in the prompt, the model follows the
 * last, so its reply shows what the server let it see. If there is no cue, or the server's grammar forbids that reply,
 * it follows the first rule that is allowed.
 *
 * <p>Every cue and piece is one token with a dimension of its own. The attention head finds the cue, and the output
 * matrix leads from a cue to its first piece and from each piece to the next.
 */
final class TinyModel {

    private static final String END = "<|end|>";

    private static final int WIDTH = 64;
    private static final int NORMAL = 1;
    private static final int UNKNOWN = 2;
    private static final int CONTROL = 3;
    private static final int USER_DEFINED = 4;
    private static final int BYTE = 6;

    /** Every token sets this dimension and one other, so that normalising scales all tokens alike. */
    private static final int ALWAYS = 0;

    /** The other dimension of the tokens that are neither cue nor piece. */
    private static final int PLAIN = 1;

    private static final float NORMALISED = (float) Math.sqrt(WIDTH / 2.0);

    // The next piece outweighs a cued reply, and that any other. The gaps are too wide for sampling to bridge.
    private static final float STEP = 10;
    private static final float CUED = 2 * WIDTH * STEP;
    private static final float CONTINUE = 4 * CUED;

    private final Map<String, String> firstPieces = new LinkedHashMap<>();
    private final Map<String, String> nextPieces = new LinkedHashMap<>();

    /** Adds a rule that outranks those before it. */
    TinyModel says(String cue, List<String> pieces) {
        return rule(cue, pieces, END);
    }

    /** Adds a rule whose pieces go round without end. */
    TinyModel repeats(String cue, List<String> pieces) {
        return rule(cue, pieces, pieces.get(0));
    }

    private TinyModel rule(String cue, List<String> pieces, String afterLast) {
        if (!cue.matches("\\w+")) {
            throw new IllegalArgumentException("A cue is one word: " + cue);
        }
        firstPieces.put(cue, pieces.get(0));
        for (int i = 0; i < pieces.size(); i++) {
            String next = i + 1 < pieces.size() ? pieces.get(i + 1) : afterLast;
            if (!nextPieces.computeIfAbsent(pieces.get(i), piece -> next).equals(next)) {
                throw new IllegalArgumentException("A piece can have only one piece after it: " + pieces.get(i));
            }
        }
        return this;
    }

    byte[] gguf() {
        Map<String, Integer> types = new LinkedHashMap<>();
        types.put("<unk>", UNKNOWN);
        types.put("<s>", CONTROL);
        types.put(END, CONTROL);
        for (int i = 0; i < 256; i++) {
            types.put("<0x%02X>".formatted(i), BYTE);
        }
        types.put(" ", NORMAL);
        // The tokeniser finds a user-defined token wherever its text occurs. The rest of a prompt is a token a byte.
        firstPieces.keySet().forEach(cue -> types.put(cue, USER_DEFINED));
        nextPieces.keySet().forEach(piece -> types.put(piece, NORMAL));
        List<String> tokens = List.copyOf(types.keySet());

        Map<String, Object> metadata = new LinkedHashMap<>();
        metadata.put("general.architecture", "llama");
        metadata.put("general.file_type", 0);
        metadata.put("llama.vocab_size", tokens.size());
        metadata.put("llama.context_length", 1 << 17);
        metadata.put("llama.block_count", 1);
        metadata.put("llama.embedding_length", WIDTH);
        metadata.put("llama.feed_forward_length", WIDTH);
        metadata.put("llama.attention.head_count", 1);
        metadata.put("llama.attention.head_count_kv", 1);
        metadata.put("llama.attention.layer_norm_rms_epsilon", 1e-6f);
        // With so large a base the head's last dimension hardly rotates, and a cue counts the same at any distance.
        metadata.put("llama.rope.freq_base", 1e12f);
        metadata.put("tokenizer.ggml.model", "llama");
        metadata.put(
                "tokenizer.ggml.tokens",
                tokens.stream().map(token -> token.replace(' ', '\u2581')).toList());
        metadata.put("tokenizer.ggml.token_type", List.copyOf(types.values()));
        metadata.put("tokenizer.ggml.scores", Collections.nCopies(tokens.size(), 0f));
        metadata.put("tokenizer.ggml.unknown_token_id", tokens.indexOf("<unk>"));
        metadata.put("tokenizer.ggml.bos_token_id", tokens.indexOf("<s>"));
        metadata.put("tokenizer.ggml.eos_token_id", tokens.indexOf(END));
        metadata.put("tokenizer.ggml.add_space_prefix", false);
        return Gguf.write(metadata, weights(tokens));
    }

    private Map<String, float[][]> weights(List<String> tokens) {
        if (2 + firstPieces.size() + nextPieces.size() > WIDTH) {
            throw new IllegalStateException("The cues and pieces need more than " + WIDTH + " dimensions");
        }
        List<String> marked = new ArrayList<>(firstPieces.keySet());
        marked.addAll(nextPieces.keySet());
        float[][] embedding = new float[tokens.size()][WIDTH];
        for (int token = 0; token < tokens.size(); token++) {
            embedding[token][ALWAYS] = 1;
            embedding[token][PLAIN + 1 + marked.indexOf(tokens.get(token))] = 1;
        }

        float[][] query = new float[WIDTH][WIDTH];
        float[][] key = new float[WIDTH][WIDTH];
        float[][] value = new float[WIDTH][WIDTH];
        float[][] attended = new float[WIDTH][WIDTH];
        float[][] output = new float[tokens.size()][WIDTH];
        query[WIDTH - 1][ALWAYS] = 1;
        firstPieces.forEach((cue, first) -> {
            int rank = 1 + marked.indexOf(cue);
            int dimension = PLAIN + rank;
            // Each rank adds 20 to the attention score, which outweighs any number of lower tokens that fit a context.
            key[WIDTH - 1][dimension] = 5f * rank;
            value[dimension][dimension] = 1 / NORMALISED;
            attended[dimension][dimension] = 1;
            output[tokens.indexOf(first)][dimension] = CUED;
            output[tokens.indexOf(first)][ALWAYS] = STEP * (WIDTH - rank);
        });
        nextPieces.forEach((piece, next) -> output[tokens.indexOf(next)][PLAIN + 1 + marked.indexOf(piece)] = CONTINUE);

        float[][] ones = new float[1][WIDTH];
        Arrays.fill(ones[0], 1);
        Map<String, float[][]> tensors = new LinkedHashMap<>();
        tensors.put("token_embd.weight", embedding);
        tensors.put("blk.0.attn_q.weight", query);
        tensors.put("blk.0.attn_k.weight", key);
        tensors.put("blk.0.attn_v.weight", value);
        tensors.put("blk.0.attn_output.weight", attended);
        tensors.put("output.weight", output);
        for (String norm : List.of("blk.0.attn_norm", "blk.0.ffn_norm", "output_norm")) {
            tensors.put(norm + ".weight", ones);
        }
        for (String unused : List.of("gate", "up", "down")) {
            tensors.put("blk.0.ffn_" + unused + ".weight", new float[WIDTH][WIDTH]);
        }
        return tensors;
    }
}
