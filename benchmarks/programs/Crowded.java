import java.lang.management.ManagementFactory;
import java.lang.management.MemoryUsage;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;

/** Fills the code cache with copies of one class, and then runs Parked. Needs -Xcomp and a cache in one piece. */
public class Crowded {
    static final List<Object> KEPT = new ArrayList<>();

    public static class Filler {
        String text = describe(this);

        static String describe(Object value) {
            return value.getClass().getName() + " has " + value.hashCode() + " in " + Thread.currentThread().getId();
        }
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] code) {
            return defineClass(null, code, 0, code.length);
        }
    }

    static MemoryUsage codeCache() {
        return ManagementFactory.getMemoryPoolMXBeans().stream()
            .filter(pool -> pool.getName().startsWith("Code")).findFirst().get().getUsage();
    }

    public static void main(String[] arguments) throws Exception {
        byte[] code = Files.readAllBytes(Paths.get(Crowded.class.getResource("Crowded$Filler.class").toURI()));
        while (codeCache().getUsed() < codeCache().getMax() * 0.95)
            for (int i = 0; i < 100; i++)
                KEPT.add(new Loader().define(code).getConstructor().newInstance());
        Parked.main(arguments);
    }
}
