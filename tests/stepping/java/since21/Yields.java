import java.lang.reflect.Constructor;
import java.util.Map;
import java.util.concurrent.Executor;
import java.util.function.IntUnaryOperator;
import jdk.internal.vm.Continuation;
import jdk.internal.vm.ContinuationScope;

/** Virtual threads, and the continuations under them, carried by the stepped thread. */
public class Yields implements Driver.Workload, Executor {
    static final ContinuationScope SCOPE = new ContinuationScope("stepping");
    Runnable ready;

    public void onList(Map<String, IntUnaryOperator> cases) throws Exception {
        Continuation compiled = new Continuation(SCOPE, () -> { while (true) farDescend(4); });
        Continuation mixed = new Continuation(SCOPE, () -> { while (true) slowDescend(); });
        Continuation throwing = new Continuation(SCOPE, () -> { while (true) farCatch(); });
        cases.put("continuation", n -> farResume(compiled));
        cases.put("mixedContinuation", n -> farResume(mixed));
        cases.put("throwingContinuation", n -> farResume(throwing));
        Constructor<?> builder =
                Class.forName("java.lang.ThreadBuilders$VirtualThreadBuilder").getDeclaredConstructor(Executor.class);
        builder.setAccessible(true);
        ((Thread.Builder) builder.newInstance(this)).start(() -> { while (true) farYieldThread(3); });
        cases.put("virtualThread", n -> farCarry());
    }

    public void execute(Runnable task) {
        ready = task;
    }

    int farCarry() {
        ready.run();
        return 0;
    }

    static int farYieldThread(int depth) {
        if (depth > 0) return farYieldThread(depth - 1) + 1;
        Thread.yield();
        return 0;
    }

    static int farResume(Continuation continuation) {
        continuation.run();
        return 0;
    }

    static int farDescend(int depth) {
        if (depth > 0) return farDescend(depth - 1) + 1;
        Continuation.yield(SCOPE);
        return 0;
    }

    static long slowDescend() {
        return farWide(1, 2, 3, 4, 5, 6, 7, 8, 9, 10);
    }

    static long farWide(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) {
        return farDescend(2) + a + j;
    }

    static final RuntimeException THROWN = new RuntimeException();

    static int farCatch() {
        try {
            return farThrow(3);
        } catch (RuntimeException caught) {
            return 0;
        }
    }

    static int farThrow(int depth) {
        if (depth > 0) return farThrow(depth - 1) + 1;
        Continuation.yield(SCOPE);
        throw THROWN;
    }
}
