import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.*;
import java.util.function.IntUnaryOperator;

/**
 * Takes each workload through its life, from the interpreter to C2 and back, and marks the calls to step.
 *
 * <p>Methods named far* are never inlined, and slow* never compiled. Only those named on* are called from outside.
 */
public class Driver {
    /** A workload's cases, by name. Each is called with small numbers, and at the end with a negative one. */
    public interface Workload {
        void onList(Map<String, IntUnaryOperator> cases) throws Exception;
    }

    static final String[] WORKLOADS = {"Calls", "Linkage", "Faults", "Intrinsics", "Heap", "Yields", "Foreign"};
    /** Calls before each marked one: to link it, to reach C1, to reach C2, and to have C2 inline. */
    static final int[] WARM_UPS = {2, 270, 5400, 9000};
    /** For Natives.mark: SIGURG and SIGWINCH, which are ignored unless the thread is traced. */
    public static final int NO_MARK = 0, BEGIN = 23, END = 28;

    static volatile int sink;

    public static void main(String[] arguments) throws Exception {
        System.loadLibrary("natives");
        Random random = new Random(Long.parseLong(arguments[0]));
        String[] chosen = arguments.length > 1 ? Arrays.copyOfRange(arguments, 1, arguments.length) : WORKLOADS;
        System.out.println("ready");
        System.in.read();
        Thread disturber = new Disturber();
        disturber.setDaemon(true);
        disturber.start();
        while (true) {
            try (Reloader loader = new Reloader()) {
                List<IntUnaryOperator> cases = load(loader, chosen);
                Collections.shuffle(cases, random);
                for (IntUnaryOperator each : cases) slowLive(each, random);
            }
        }
    }

    static List<IntUnaryOperator> load(ClassLoader loader, String[] chosen) throws Exception {
        List<IntUnaryOperator> all = new ArrayList<>();
        for (String choice : chosen) {
            String[] parts = choice.split("\\.");
            if (Driver.class.getResource(parts[0].concat(".class")) == null && chosen == WORKLOADS) continue;
            Map<String, IntUnaryOperator> cases = new TreeMap<>();
            ((Workload) loader.loadClass(parts[0]).getConstructor().newInstance()).onList(cases);
            all.addAll(parts.length > 1 ? Collections.singleton(cases.get(parts[1])) : cases.values());
        }
        return all;
    }

    static void slowLive(IntUnaryOperator each, Random random) {
        for (int calls : WARM_UPS) {
            for (int i = 0; i < calls; i++) farCall(each, i & 63, NO_MARK, NO_MARK);
            farCall(each, random.nextInt(64), BEGIN, END);
        }
        farCall(each, -1, BEGIN, END);
        farCall(each, -2, BEGIN, END);
    }

    /** Marked or not, it takes the same branches, so its own code stays compiled and short. */
    static void farCall(IntUnaryOperator each, int argument, int before, int after) {
        Natives.mark(before);
        sink = each.applyAsInt(argument);
        Natives.mark(after);
    }

    /** Each life has classes of its own, so the last one's are unloaded and their code's space is used again. */
    static class Reloader extends URLClassLoader {
        Reloader() {
            super(new URL[] {Driver.class.getProtectionDomain().getCodeSource().getLocation()});
        }

        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            for (String workload : WORKLOADS) {
                if (name.startsWith(workload)) {
                    Class<?> loaded = findLoadedClass(name);
                    return loaded != null ? loaded : findClass(name);
                }
            }
            return super.loadClass(name, resolve);
        }
    }

    /** Makes a safepoint or a collection whenever the harness asks for one. */
    static class Disturber extends Thread {
        @Override
        public void run() {
            try {
                for (int request; (request = System.in.read()) >= 0; ) {
                    if (request == 'g') System.gc();
                    else Thread.getAllStackTraces();
                }
            } catch (IOException ignored) {
                // The harness is gone either way.
            }
            Runtime.getRuntime().halt(0);
        }
    }
}
