import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.Deflater;

/** Leaks 200 Deflaters and 40 MB of direct buffers, and ends 200 other Deflaters properly. */
public class Leaks {
    static final List<Object> kept = new ArrayList<>();

    static void leakDeflaters() {
        for (int i = 0; i < 200; i++) kept.add(new Deflater());
    }

    static void leakBuffers() {
        for (int i = 0; i < 400; i++) kept.add(ByteBuffer.allocateDirect(100_000));
    }

    static void tidy() {
        for (int i = 0; i < 200; i++) new Deflater().end();
    }

    public static void main(String[] arguments) {
        // Loading the classes allocates too, and should not count against the methods above.
        new Deflater().end();
        kept.add(ByteBuffer.allocateDirect(1));
        leakDeflaters();
        leakBuffers();
        tidy();
    }
}
