import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.channels.Selector;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** Threads that wait in every way, under interpreted, compiled and inlined frames. Arguments: threads, depth. */
public class Parked {
    static final Object HELD = new Object();
    static int sink;

    static void block(int how) throws Exception {
        switch (how % 7) {
            case 0: while (true) LockSupport.park();
            case 1: Thread.sleep(Integer.MAX_VALUE); break;
            case 2: Object monitor = new Object(); synchronized (monitor) { monitor.wait(); } break;
            case 3: synchronized (HELD) { sink++; } break;
            case 4: new ServerSocket(0, 1, InetAddress.getLoopbackAddress()).accept(); break;
            case 5: Selector.open().select(); break;
            case 6: new java.io.FileInputStream(java.io.FileDescriptor.in).read(); break;
            default: sink++;
        }
    }

    static int small(int depth, int how) throws Exception {
        return descend(depth - 1, how) + 1;
    }

    static int descend(int depth, int how) throws Exception {
        if (depth <= 0) {
            block(how);
            return 0;
        }
        if (depth % 2 == 0)
            return small(depth - 1, how) + 2;
        return descend(depth - 1, how) + 3;
    }

    static boolean isWaiting(Thread thread) {
        StackTraceElement[] trace = thread.getStackTrace();
        if (trace.length == 0)
            return false;
        return thread.getState() != Thread.State.RUNNABLE
            || trace[0].isNativeMethod() && trace[0].getMethodName().matches("(?i).*(accept|wait|readBytes|read0).*");
    }

    public static void main(String[] arguments) throws Exception {
        int count = Integer.parseInt(arguments[0]), depth = Integer.parseInt(arguments[1]);
        List<Thread> threads = new ArrayList<>();
        synchronized (HELD) {
            for (int i = 0; i < count; i++) {
                final int how = i;
                Thread thread = new Thread(() -> {
                    try {
                        descend(depth, how);
                    } catch (Exception e) {
                        throw new IllegalStateException(e);
                    }
                }, "a long name for a waiting thread " + (i % 2 == 0 ? "\u00e9 " : "\u65e5\ud83d\ude00 ") + i);
                thread.start();
                threads.add(thread);
                // The first threads stay interpreted, and later ones find the methods compiled.
                for (int round = 0; i < 14 && i >= 6 && round < 2000; round++)
                    descend(Math.min(depth, 50), -1);
            }
            for (int settled = 0; settled < 3; Thread.sleep(30))
                settled = threads.stream().allMatch(Parked::isWaiting) ? settled + 1 : 0;
            System.out.println("ready");
            Thread.sleep(Integer.MAX_VALUE);
        }
    }
}
