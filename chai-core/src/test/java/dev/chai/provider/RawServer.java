package dev.chai.provider;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A loopback server that leaves every byte of its responses to the test. */
public final class RawServer implements AutoCloseable {

    interface Responder {
        void respond(Socket client) throws Exception;
    }

    private static final Pattern LENGTH = Pattern.compile("(?i)content-length: (\\d+)");

    /** The request line and headers of each request. */
    public final List<String> heads = new CopyOnWriteArrayList<>();

    final List<Socket> connections = new CopyOnWriteArrayList<>();
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final ServerSocket server;
    private volatile Responder responder = Socket::close;

    public RawServer() {
        try {
            server = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        inBackground(() -> {
            while (true) {
                Socket client = server.accept();
                connections.add(client);
                inBackground(() -> serve(client));
            }
        });
    }

    public String authority() {
        return "127.0.0.1:" + server.getLocalPort();
    }

    void respond(Responder next) {
        responder = next;
    }

    /** Acts as a proxy whose tunnels all lead to this loopback port, whatever host they name. */
    public void tunnelTo(int port) {
        respond(client -> {
            try (Socket target = new Socket(InetAddress.getLoopbackAddress(), port)) {
                write(client, "HTTP/1.1 200 Connection established\r\n\r\n");
                inBackground(() -> target.getInputStream().transferTo(client.getOutputStream()));
                client.getInputStream().transferTo(target.getOutputStream());
            }
        });
    }

    static void write(Socket client, String text) throws IOException {
        client.getOutputStream().write(text.getBytes(ISO_8859_1));
    }

    private void serve(Socket client) throws Exception {
        try (client) {
            while (true) {
                String head = head(client.getInputStream());
                Matcher length = LENGTH.matcher(head);
                client.getInputStream().skipNBytes(length.find() ? Long.parseLong(length.group(1)) : 0);
                heads.add(head);
                responder.respond(client);
            }
        }
    }

    private static String head(InputStream in) throws IOException {
        ByteArrayOutputStream head = new ByteArrayOutputStream();
        while (!head.toString(ISO_8859_1).endsWith("\r\n\r\n")) {
            int next = in.read();
            if (next < 0) {
                throw new EOFException();
            }
            head.write(next);
        }
        return head.toString(ISO_8859_1);
    }

    private interface Task {
        void run() throws Exception;
    }

    /** A task ends with an exception when its socket closes. */
    private void inBackground(Task task) {
        var unused = threads.submit(() -> {
            task.run();
            return null;
        });
    }

    @Override
    public void close() throws IOException {
        server.close();
        for (Socket client : connections) {
            client.close();
        }
        threads.shutdownNow();
    }
}
