import java.util.concurrent.locks.LockSupport;

/** A virtual thread that yields under a known chain of calls, so that most of its frames stay on the heap. */
public class Yielding {
    static volatile long sink;

    static void spin(long rounds) {
        for (long i = 0; i < rounds; i++)
            sink++;
    }

    static void leaf(long rounds) {
        LockSupport.parkNanos(1);
        spin(rounds);
    }

    static int middle(int depth, long rounds) {
        if (depth == 0) {
            leaf(rounds);
            return 0;
        }
        // Yielding on the way down leaves several chunks once a collection has come in between.
        if (depth % 100 == 0)
            Thread.yield();
        if (depth == 100 && rounds > 1000 && Boolean.getBoolean("collect"))
            System.gc();
        return middle(depth - 1, rounds) + 1;
    }

    static void root() {
        for (int i = 0; i < 200; i++)
            middle(300, 10);
        System.out.println("ready");
        middle(300, Long.MAX_VALUE);
    }

    public static void main(String[] arguments) throws Exception {
        Thread.ofVirtual().start(Yielding::root).join();
    }
}
