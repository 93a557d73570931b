/** One thread is in a counted loop with no safepoint poll while another asks for a safepoint. */
public class Stuck {
    static volatile boolean entered;
    static int sink;

    static int culprit(int count) {
        int hash = 1;
        for (int i = 0; i < count; i++)
            for (int j = 0; j < count; j++)
                hash = hash * 31 + (hash >>> 3) + j;
        return hash;
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 20000; i++)
            sink += culprit(20);
        new Thread(() -> {
            entered = true;
            sink = culprit(Integer.MAX_VALUE - 100);
        }, "culprit").start();
        while (!entered)
            Thread.yield();
        System.out.println("ready");
        while (true)
            System.gc();
    }
}
