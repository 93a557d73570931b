import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;

/**
 * Measures what is done to it: Delays (spin | switch) PARKED_THREADS. For each line of input it prints, since the last
 * one, the nanoseconds of CPU time of the measured threads, those that short gaps took from the spinning thread, and
 * its longest gap; and how many round trips the switching threads made.
 */
public class Delays {
    /** A longer gap is another task's turn on the CPU, not an interrupt. */
    static final long SHORTEST_GAP = 500, LONGEST_SHORT_GAP = 300_000;

    static volatile long shortGaps, longestGap, roundTrips;
    static volatile int turn;

    /** About twelve frames of library code for each level, so that a profiler has a usual stack to walk. */
    static void under(int levels, Runnable work) {
        if (levels == 0) work.run();
        else Stream.of(levels).map(n -> n - 1).forEach(n -> Optional.of(n).ifPresent(m -> under(m, work)));
    }

    static long last;

    static void spin(long nanos) {
        if (last == 0) last = System.nanoTime();
        for (long end = last + nanos; last < end; ) {
            long now = System.nanoTime(), gap = now - last;
            if (gap > SHORTEST_GAP && gap < LONGEST_SHORT_GAP) shortGaps += gap;
            if (gap > longestGap) longestGap = gap;
            last = now;
        }
    }

    static void handOver(int side, Thread[] players) {
        for (int i = 0; i < 100; i++) {
            while (turn != side) LockSupport.park();
            turn = 1 - side;
            roundTrips += side;
            LockSupport.unpark(players[1 - side]);
        }
    }

    static Thread repeating(String name, Runnable work) {
        Thread thread = new Thread(() -> { for (;;) under(4, work); }, name);
        thread.setDaemon(true);
        return thread;
    }

    public static void main(String[] words) throws Exception {
        for (int i = Integer.parseInt(words[1]); i > 0; i--) repeating("parked", LockSupport::park).start();
        Thread[] players = new Thread[2];
        players[0] = repeating("measured", () -> handOver(0, players));
        players[1] = repeating("measured", () -> handOver(1, players));
        Thread[] measured = words[0].equals("spin") ? new Thread[] {repeating("measured", () -> spin(100_000))} : players;
        for (Thread thread : measured) thread.start();
        Thread.sleep(2000);
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (long time = 0, gaps = 0, trips = 0; input.readLine() != null; longestGap = 0) {
            long now = 0, nowGaps = shortGaps, nowTrips = roundTrips;
            for (Thread thread : measured) now += ManagementFactory.getThreadMXBean().getThreadCpuTime(thread.getId());
            System.out.printf("%d %d %d %d%n", now - time, nowGaps - gaps, longestGap, nowTrips - trips);
            time = now;
            gaps = nowGaps;
            trips = nowTrips;
        }
    }
}
