import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** Threads in each state. The argument is how many are parked, 50 calls deep. */
public class States {
    static final Object lock = new Object();

    static void descend(int depth) {
        if (depth > 1) {
            descend(depth - 1);
            return;
        }
        while (true) LockSupport.park();
    }

    static void sleep() {
        try {
            Thread.sleep(Long.MAX_VALUE);
        } catch (InterruptedException ended) {
            Thread.currentThread().interrupt();
        }
    }

    static void enter() {
        synchronized (lock) {
            System.out.println("entered");
        }
    }

    static Thread start(String name, Runnable body) {
        Thread thread = new Thread(body, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    public static void main(String[] arguments) throws Exception {
        System.getenv();
        synchronized (lock) {
            List<Thread> threads = new ArrayList<>();
            for (int i = 0; i < Integer.parseInt(arguments[0]); i++)
                threads.add(start("parked-with-a-long-name-" + i, () -> descend(50)));
            threads.add(start("sleeping", States::sleep));
            threads.add(start("blocked", States::enter));
            for (Thread thread : threads)
                while (thread.getState() == Thread.State.RUNNABLE) Thread.sleep(1);
            System.out.println("ready");
            System.in.read();
        }
    }
}
