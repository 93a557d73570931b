import java.util.Map;
import java.util.function.IntUnaryOperator;

/** Ways out of a method other than a return: exceptions, traps, stack overflow and deoptimisation. */
public class Faults implements Driver.Workload, Natives.Callback {
    static class Quick extends RuntimeException {
        Quick() {
            super(null, null, false, false);
        }
    }

    static final Quick QUICK = new Quick();
    int field = 1;
    boolean marked;

    public void onList(Map<String, IntUnaryOperator> cases) {
        cases.put("exceptions", n -> farCatch(n));
        cases.put("mixedExceptions", n -> farCatchFromInterpreter(n));
        cases.put("nativeExceptions", n -> farCatchFromNative(n));
        cases.put("nullChecks", n -> farGuard(n < 0 ? null : this, 1));
        cases.put("division", n -> farGuard(this, n < 0 ? 0 : 1));
        cases.put("overflow", n -> n < 0 ? slowOverflow() : farDescend(2));
        cases.put("traps", n -> farTrap(n));
        cases.put("invalidation", n -> farDepend(n));
    }

    static int farCatch(int n) {
        try {
            return farPass(n);
        } catch (Quick caught) {
            return 0;
        }
    }

    static synchronized int farPass(int n) {
        return farThrow(n) + 1;
    }

    static int farThrow(int n) {
        if (n != 1000) throw QUICK;
        return n;
    }

    static int farCatchFromInterpreter(int n) {
        try {
            return slowPass(n);
        } catch (Quick caught) {
            return 0;
        }
    }

    static int slowPass(int n) {
        return farThrow(n) + 1;
    }

    static int farCatchFromNative(int n) {
        try {
            Natives.raise(QUICK);
            return n;
        } catch (Quick caught) {
            return 0;
        }
    }

    static int farGuard(Faults holder, int divisor) {
        try {
            return farDivide(holder, divisor);
        } catch (NullPointerException | ArithmeticException caught) {
            return 0;
        }
    }

    static int farDivide(Faults holder, int divisor) {
        return holder.field / divisor;
    }

    /** Thousands of frames would make every step slow, so native code uses up all but the end of the stack. */
    int slowOverflow() {
        Natives.mark(Driver.END);
        marked = false;
        for (int left = 64 << 10; !marked; left += 256) {
            try {
                Natives.callBackNearStackEnd(this, left);
            } catch (StackOverflowError expected) {
                // From the descent, or from an earlier call that had no room.
            }
        }
        return 0;
    }

    public int onUpcall(int n) {
        Natives.mark(Driver.BEGIN);
        marked = true;
        return farDescend(Integer.MAX_VALUE);
    }

    int farDescend(int left) {
        return left == 0 ? 0 : farDescend(left - 1) + 1;
    }

    static int farTrap(int n) {
        return trapOuter(n) + 1;
    }

    static int trapOuter(int n) {
        return trapInner(n) * 2;
    }

    static int trapInner(int n) {
        return n < 0 ? farThrow(1000) : n;
    }

    static class Only {
        int value() { return 1; }
    }

    static class Second extends Only {
        int value() { return 2; }
    }

    static Only only = new Only();

    /** Compiled on the premise that Only has no subclass, and deoptimised while it waits for its callee. */
    static int farDepend(int n) {
        return dependInner(n) + only.value();
    }

    static int dependInner(int n) {
        return slowLoad(n) + only.value();
    }

    static int slowLoad(int n) {
        if (n == -1) {
            Natives.mark(Driver.END);
            only = Maker.slowMake();
            Natives.mark(Driver.BEGIN);
        }
        return n;
    }

    /** Apart, so that verifying Faults does not load Second. */
    static class Maker {
        static Only slowMake() {
            return new Second();
        }
    }
}
