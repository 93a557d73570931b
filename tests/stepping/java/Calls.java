import java.util.Map;
import java.util.function.IntUnaryOperator;

/** Plain calls: frames of every size, adapters, dispatch stubs, JNI, and loops that are entered by OSR. */
public class Calls implements Driver.Workload, Natives.Callback {
    public void onList(Map<String, IntUnaryOperator> cases) {
        cases.put("recursion", n -> farRecurse(3) + inlined(n));
        cases.put("adapters", n -> (int) farToInterpreter(n));
        cases.put("largeFrames", n -> (int) (farLarge(n) + CallsHuge.farHuge(null)));
        cases.put("dispatch", n -> farVirtual(n) + farInterface(n) + farMonomorphic(n < 0 ? SHAPES[1] : SHAPES[0]));
        cases.put("jni", n -> farNative(n));
        cases.put("upcall", n -> Natives.callBack(this, n));
        cases.put("osr", n -> farLoop(n < 0 ? 12 : 1) + (n == 1 && ++loops == 2 ? farLongLoop(70_000) : 0));
        cases.put("clocks", n -> (int) (System.nanoTime() + System.currentTimeMillis()));
    }

    int loops;

    static int farRecurse(int depth) {
        return depth == 0 ? farLeaf(depth) : farRecurse(depth - 1) + 1;
    }

    static int inlined(int n) {
        return inlinedDeeper(n) + 1;
    }

    static int inlinedDeeper(int n) {
        return farLeaf(n) * 3;
    }

    static int farLeaf(int n) {
        return n + 7;
    }

    static long farToInterpreter(int n) {
        return slowWide(n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10.0, SHAPES);
    }

    static long slowWide(int a, long b, int c, long d, int e, long f, int g, long h, int i, long j, double k, Object l) {
        return farWide(a, b, c, d, e, f, g, h, i, j, k, l) + 1;
    }

    static long farWide(int a, long b, int c, long d, int e, long f, int g, long h, int i, long j, double k, Object l) {
        return a + b + c + d + e + f + g + h + i + j + (long) k + farLeaf(a);
    }

    /** Its 70 outgoing arguments need more than 512 bytes, where AArch64 builds a frame another way. */
    static long farLarge(long n) {
        return slowSeventy(
                n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n,
                n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n,
                n, n);
    }

    static long slowSeventy(
            long a0, long a1, long a2, long a3, long a4, long a5, long a6, long a7, long a8, long a9, long a10,
            long a11, long a12, long a13, long a14, long a15, long a16, long a17, long a18, long a19, long a20,
            long a21, long a22, long a23, long a24, long a25, long a26, long a27, long a28, long a29, long a30,
            long a31, long a32, long a33, long a34, long a35, long a36, long a37, long a38, long a39, long a40,
            long a41, long a42, long a43, long a44, long a45, long a46, long a47, long a48, long a49, long a50,
            long a51, long a52, long a53, long a54, long a55, long a56, long a57, long a58, long a59, long a60,
            long a61, long a62, long a63, long a64, long a65, long a66, long a67, long a68, long a69) {
        return a0 + a69;
    }

    interface Sided {
        int sides();
    }

    abstract static class Shape implements Sided {
        abstract int farCorners();
    }

    static class Line extends Shape {
        int farCorners() { return 2; }
        public int sides() { return 1; }
    }

    static class Triangle extends Shape {
        int farCorners() { return 3; }
        public int sides() { return farLeaf(3); }
    }

    static class Square extends Shape {
        int farCorners() { return 4; }
        public int sides() { return 4; }
    }

    static final Shape[] SHAPES = {new Line(), new Triangle(), new Square(), new Line()};

    static int farVirtual(int n) {
        return SHAPES[n & 3].farCorners();
    }

    static int farInterface(int n) {
        Sided sided = SHAPES[n & 3];
        return sided.sides();
    }

    static int farMonomorphic(Shape shape) {
        return shape.farCorners();
    }

    static int farNative(int n) {
        return Natives.add(n, 1) + (int) Natives.many(n, 2, 3, SHAPES, 5, 6, 7, null, 9, 10, 11, 12);
    }

    /** The harness mostly runs over the native code that leads here, so the way back is marked too. */
    public int onUpcall(int n) {
        if (n < 0) {
            Natives.mark(Driver.END);
            Natives.mark(Driver.BEGIN);
        }
        return farLeaf(n);
    }

    static int farLoop(int count) {
        int sum = 0;
        for (int i = 0; i < count; i++) sum += farLeaf(i);
        return sum;
    }

    /** The interpreter looks for OSR code every 1,024 turns, so marks just before those lead into it. */
    static int farLongLoop(int count) {
        int sum = 0;
        for (int i = 1; i < count; i++) {
            if (i == 60 * 1024 - 1 || i == count - 3) Natives.mark(Driver.BEGIN);
            sum += farLeaf(i);
        }
        return sum;
    }
}
