import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Executors;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import org.elasticsearch.TransportVersion;
import org.elasticsearch.action.ActionListener;
import org.elasticsearch.action.support.SubscribableListener;
import org.elasticsearch.cluster.node.DiscoveryNode;
import org.elasticsearch.common.bytes.BytesArray;
import org.elasticsearch.common.bytes.BytesReference;
import org.elasticsearch.common.io.stream.NamedWriteableRegistry;
import org.elasticsearch.common.network.NetworkService;
import org.elasticsearch.common.settings.ClusterSettings;
import org.elasticsearch.common.settings.Settings;
import org.elasticsearch.common.util.BigArrays;
import org.elasticsearch.common.util.PageCacheRecycler;
import org.elasticsearch.common.util.concurrent.ThreadContext;
import org.elasticsearch.http.*;
import org.elasticsearch.indices.breaker.CircuitBreakerService;
import org.elasticsearch.plugins.NetworkPlugin;
import org.elasticsearch.plugins.Plugin;
import org.elasticsearch.rest.ChunkedRestResponseBodyPart;
import org.elasticsearch.rest.RestRequest;
import org.elasticsearch.rest.RestStatus;
import org.elasticsearch.telemetry.TelemetryProvider;
import org.elasticsearch.threadpool.ThreadPool;
import org.elasticsearch.transport.*;
import org.elasticsearch.xcontent.NamedXContentRegistry;

/**
 * Hands the requests of the JDK's HTTP server to Elasticsearch's REST handlers.
 *
 * <p>The server jar has those handlers, the cluster and the search engine, but no network code and no security.
 */
public class JdkNetwork extends Plugin implements NetworkPlugin {
    /** A lone node calls itself directly, so this transport opens no socket. */
    @Override
    public Map<String, Supplier<Transport>> getTransports(Settings settings, ThreadPool threads, PageCacheRecycler pages,
            CircuitBreakerService breakers, NamedWriteableRegistry registry, NetworkService network) {
        var version = TransportVersion.current();
        return Map.of("none", () -> new TcpTransport(settings, version, threads, pages, breakers, registry, network) {
            protected void doStart() { profileSettingsSet.forEach(this::bindServer); }
            protected void stopInternal() {}
            protected TcpServerChannel bind(String name, InetSocketAddress address) { return new Channel(address); }
            protected TcpChannel initiateChannel(DiscoveryNode node, ConnectionProfile profile) throws IOException {
                throw new IOException("This node has no peers");
            }
        });
    }

    @Override
    public Map<String, Supplier<HttpServerTransport>> getHttpTransports(Settings settings, ThreadPool threads,
            BigArrays arrays, PageCacheRecycler pages, CircuitBreakerService breakers, NamedXContentRegistry registry,
            NetworkService network, HttpServerTransport.Dispatcher dispatcher,
            BiConsumer<HttpPreRequest, ThreadContext> context, ClusterSettings cluster, TelemetryProvider telemetry) {
        var recycler = new BytesRefRecycler(pages);
        return Map.of("jdk", () -> new AbstractHttpServerTransport(
                settings, network, recycler, threads, registry, dispatcher, cluster, telemetry) {
            protected void startInternal() { bindServer(); }
            protected void stopInternal() {}
            protected HttpServerChannel bind(InetSocketAddress address) throws IOException {
                var server = HttpServer.create(address, 128);
                server.setExecutor(Executors.newCachedThreadPool());
                server.createContext("/", http -> {
                    var exchange = new Exchange(http);
                    serverAcceptedChannel(exchange);
                    incomingRequest(exchange, exchange);
                });
                server.start();
                return new Channel(server.getAddress());
            }
        });
    }

    static class Channel implements TcpServerChannel, HttpServerChannel {
        private final SubscribableListener<Void> closed = new SubscribableListener<>();
        private final InetSocketAddress address;

        Channel(InetSocketAddress address) { this.address = address; }
        public InetSocketAddress getLocalAddress() { return address; }
        public void addCloseListener(ActionListener<Void> listener) { closed.addListener(listener); }
        public boolean isOpen() { return !closed.isDone(); }
        public void close() { closed.onResponse(null); }
    }

    record Response(RestStatus status, byte[] body, HttpExchange http) implements HttpResponse {
        public void addHeader(String name, String value) { http.getResponseHeaders().add(name, value); }
        public boolean containsHeader(String name) { return http.getResponseHeaders().containsKey(name); }
    }

    static class Exchange extends Channel implements HttpRequest, HttpChannel {
        private final HttpExchange http;
        private final Map<String, List<String>> headers = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        private HttpBody body;

        Exchange(HttpExchange http) throws IOException {
            super(http.getLocalAddress());
            this.http = http;
            headers.putAll(http.getRequestHeaders());
            body = HttpBody.fromBytesReference(new BytesArray(http.getRequestBody().readAllBytes()));
        }

        public RestRequest.Method method() { return RestRequest.Method.valueOf(http.getRequestMethod()); }
        public String uri() { return http.getRequestURI().toString(); }
        public Map<String, List<String>> getHeaders() { return headers; }
        public HttpRequest removeHeader(String name) { headers.remove(name); return this; }
        public HttpBody body() { return body; }
        public void setBody(HttpBody body) { this.body = body; }
        public boolean hasContent() { return !body.isEmpty(); }
        public List<String> strictCookies() { return List.of(); }
        public HttpVersion protocolVersion() { return HttpVersion.HTTP_1_1; }
        public Exception getInboundException() { return null; }
        public InetSocketAddress getRemoteAddress() { return http.getRemoteAddress(); }
        public void release() {}

        public HttpResponse createResponse(RestStatus status, BytesReference content) {
            return new Response(status, BytesReference.toBytes(content), http);
        }

        public HttpResponse createResponse(RestStatus status, ChunkedRestResponseBodyPart part) {
            var content = new ByteArrayOutputStream();
            while (!part.isPartComplete()) {
                try (var chunk = part.encodeChunk(1 << 16, BytesRefRecycler.NON_RECYCLING_INSTANCE)) {
                    chunk.writeTo(content);
                } catch (IOException error) {
                    throw new java.io.UncheckedIOException(error);
                }
            }
            return new Response(status, content.toByteArray(), http);
        }

        public void sendResponse(HttpResponse given, ActionListener<Void> sent) {
            var response = (Response) given;
            ActionListener.completeWith(sent, () -> {
                try (http) {
                    int length = response.body().length;
                    http.getResponseHeaders().remove("Transfer-Encoding"); // the chunks were joined above
                    http.sendResponseHeaders(response.status().getStatus(), length == 0 ? -1 : length);
                    if (length > 0) http.getResponseBody().write(response.body());
                }
                return null;
            });
            close();
        }
    }
}
