import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.function.LongUnaryOperator;

/**
 * Loads, runs and unloads classes of one shape without end, so that their methods and their compiled code come to lie at
 * the same addresses. Class Victim00000N is only ever called from the caller whose number is N modulo 7. As an agent it
 * also redefines each class while it is in use. With -Dahead=N it loads N classes at a time, so that mostly compiled code
 * takes the place of an unloaded class's. With -Dfirst=-1 each class takes 256 KB from malloc.
 */
public class Churn {
    static Instrumentation instrumentation;
    static final int AHEAD = Integer.getInteger("ahead", 1), CALLS = Integer.getInteger("calls", 1500);
    static final int FIRST = Integer.getInteger("first", 0);
    static final ArrayDeque<LongUnaryOperator> loaded = new ArrayDeque<>();
    static long sink;

    public static void premain(String arguments, Instrumentation given) {
        instrumentation = given;
    }

    static long run(LongUnaryOperator victim) {
        long sum = 0;
        for (int i = FIRST; i < CALLS; i++)
            sum += victim.applyAsLong(i);
        return sum;
    }

    static long caller0(LongUnaryOperator victim) { return run(victim) + 10; }
    static long caller1(LongUnaryOperator victim) { return run(victim) + 11; }
    static long caller2(LongUnaryOperator victim) { return run(victim) + 12; }
    static long caller3(LongUnaryOperator victim) { return run(victim) + 13; }
    static long caller4(LongUnaryOperator victim) { return run(victim) + 14; }
    static long caller5(LongUnaryOperator victim) { return run(victim) + 15; }
    static long caller6(LongUnaryOperator victim) { return run(victim) + 16; }

    static long call(int number, LongUnaryOperator victim) {
        switch (number % 7) {
            case 0: return caller0(victim);
            case 1: return caller1(victim);
            case 2: return caller2(victim);
            case 3: return caller3(victim);
            case 4: return caller4(victim);
            case 5: return caller5(victim);
            default: return caller6(victim);
        }
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    static byte[] classFile(String template, int number) {
        String digits = Integer.toString(1000000 + number % 700000).substring(1);
        return template.replace("XXXXXX", digits).getBytes(StandardCharsets.ISO_8859_1);
    }

    static LongUnaryOperator load(String template, int number) throws Exception {
        java.lang.reflect.Constructor<?> constructor = new Loader().define(classFile(template, number)).getDeclaredConstructor();
        constructor.setAccessible(true);
        return (LongUnaryOperator) constructor.newInstance();
    }

    static void once(String template, int number) throws Exception {
        if (loaded.isEmpty())
            for (int i = 0; i < AHEAD; i++)
                loaded.add(load(template, number + i));
        LongUnaryOperator victim = loaded.remove();
        sink += call(number, victim);
        if (instrumentation != null) {
            instrumentation.redefineClasses(new ClassDefinition(victim.getClass(), classFile(template, number)));
            sink += call(number, victim);
        }
    }

    public static void main(String[] arguments) throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (InputStream in = Churn.class.getResourceAsStream("VictimXXXXXX.class")) {
            for (int next; (next = in.read()) >= 0; )
                bytes.write(next);
        }
        String template = new String(bytes.toByteArray(), StandardCharsets.ISO_8859_1);
        for (int number = 0; ; number++) {
            once(template, number);
            System.gc();
            if (number == 10)
                System.out.println("ready");
        }
    }
}

class VictimXXXXXX implements LongUnaryOperator {
    static long mixXXXXXX(long value) {
        for (int i = 0; i < 2000; i++)
            value = value * 31 + (value >>> 7);
        return value;
    }

    public long applyAsLong(long value) {
        return value < 0 ? java.nio.ByteBuffer.allocateDirect(1 << 18).capacity() : mixXXXXXX(value) + 1;
    }
}
