import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import java.util.zip.DeflaterOutputStream;

/** Something to profile: it writes, counts and compresses text, so its stacks mix Java, zlib and the JVM. */
public class Words {
    static String write(Random random) {
        StringBuilder text = new StringBuilder();
        for (int word = 0; word < 20_000; word++) {
            text.append(Integer.toString(random.nextInt(5_000), 36)).append(' ');
        }
        return text.toString();
    }

    static int count(String text) {
        Map<String, Integer> counts = new HashMap<>();
        for (String word : text.split(" ")) {
            counts.merge(word, 1, Integer::sum);
        }
        return counts.size();
    }

    static int compress(String text) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (DeflaterOutputStream stream = new DeflaterOutputStream(bytes)) {
            stream.write(text.getBytes(StandardCharsets.UTF_8));
        }
        return bytes.size();
    }

    public static void main(String[] arguments) throws IOException {
        double seconds = arguments.length > 0 ? Double.parseDouble(arguments[0]) : 3;
        long end = System.nanoTime() + (long) (seconds * 1e9);
        Random random = new Random(1);
        long words = 0, bytes = 0;
        while (System.nanoTime() < end) {
            String text = write(random);
            words += count(text);
            bytes += compress(text);
        }
        System.out.println("Counted " + words + " words and wrote " + bytes + " bytes.");
    }
}
