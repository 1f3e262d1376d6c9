package dev.chai;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;

/** A TCP relay on loopback, whose open connections can be made to go silent as after a database's failover. */
public final class Relay implements AutoCloseable {

    private final ServerSocket server;
    private final List<Socket> sockets = new CopyOnWriteArrayList<>();
    private final AtomicInteger generation = new AtomicInteger();

    public Relay(String host, int port) throws IOException {
        server = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
        daemon(() -> {
            while (true) {
                Socket near = server.accept();
                Socket far = new Socket(host, port);
                sockets.addAll(List.of(near, far));
                int born = generation.get();
                daemon(() -> copy(near, far, born));
                daemon(() -> copy(far, near, born));
            }
        });
    }

    public int port() {
        return server.getLocalPort();
    }

    /** The connections that are open now carry nothing more, and are not closed. New ones work. */
    public void silence() {
        generation.incrementAndGet();
    }

    private void copy(Socket from, Socket to, int born) throws IOException {
        to.setTcpNoDelay(true);
        byte[] buffer = new byte[8192];
        try (to) {
            for (int count; (count = from.getInputStream().read(buffer)) > 0; ) {
                if (generation.get() == born) {
                    to.getOutputStream().write(buffer, 0, count);
                }
            }
        }
    }

    private interface Io {
        void run() throws IOException;
    }

    private static void daemon(Io work) {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (IOException e) {
                // One side has closed.
            }
        });
        thread.setDaemon(true);
        thread.start();
    }

    @Override
    public void close() throws IOException {
        server.close();
        for (Socket socket : sockets) {
            socket.close();
        }
    }
}
