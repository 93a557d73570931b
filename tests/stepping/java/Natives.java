/** Implemented in natives.c. */
public class Natives {
    public interface Callback {
        int onUpcall(int n);
    }

    public static native void mark(int signal);

    public static native int add(int a, int b);

    public static synchronized native long many(
            int a, long b, double c, Object d, int e, long f, float g, Object h, int i, long j, int k, long l);

    public static native int callBack(Callback callback, int n);

    public static native int callBackNearStackEnd(Callback callback, int bytesLeft);

    public static native void raise(RuntimeException exception);
}
