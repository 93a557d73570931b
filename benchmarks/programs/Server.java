import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.util.logging.LogManager;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/** Tomcat on the loopback address, and two clients that keep it busy for ten minutes. */
public class Server extends HttpServlet {
    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        response.setContentType("text/html");
        for (int row = 0; row < Integer.parseInt(request.getParameter("rows")); row++)
            response.getWriter().printf("<tr><td>%d<td>%s%n", row, request.getHeader("Host"));
    }

    static void fetchUntil(long deadline, int port) {
        for (int count = 0; System.nanoTime() < deadline; count++) {
            try (InputStream page = new URL("http://127.0.0.1:" + port + "/?rows=" + count % 50).openStream()) {
                page.readAllBytes();
            } catch (IOException e) {
                throw new IllegalStateException(e);
            }
        }
        System.exit(0);
    }

    public static void main(String[] arguments) throws Exception {
        LogManager.getLogManager().reset();
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir(arguments[0]);
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Context context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "rows", new Server());
        context.addServletMappingDecoded("/", "rows");
        tomcat.start();
        long deadline = System.nanoTime() + 600_000_000_000L;
        for (int client = 0; client < 2; client++)
            new Thread(() -> fetchUntil(deadline, tomcat.getConnector().getLocalPort())).start();
        System.out.println("ready");
    }
}
