import java.lang.ref.WeakReference;
import java.util.Map;
import java.util.function.IntUnaryOperator;

/** Allocation, the collectors' barriers, locks and type checks, with their slow paths. */
public class Heap implements Driver.Workload {
    Object next = this;
    final Object[] old = new Object[4096];
    final WeakReference<Object> weak = new WeakReference<>(this);
    int at;

    public void onList(Map<String, IntUnaryOperator> cases) {
        cases.put("allocation", n -> farAllocate(n));
        cases.put("barriers", n -> farStore(n));
        cases.put("collection", n -> slowCollect(n) + farStore(n));
        cases.put("locks", n -> farLock(n));
        cases.put("types", n -> farCheck(n < 0 ? "text" : (n & 1) == 0 ? this : old));
    }

    int farAllocate(int n) {
        next = new int[2][n & 3];
        next = new byte[n < 0 ? 600_000 : 40];
        return System.identityHashCode(next);
    }

    int farStore(int n) {
        Object before = next;
        next = new Object();
        old[at = (at + 129) % old.length] = next;
        return weak.get() == before ? n : 0;
    }

    /** Makes the objects old, and arms the entry barriers of compiled methods. */
    int slowCollect(int n) {
        if (n < 0) {
            Natives.mark(Driver.END);
            System.gc();
            Natives.mark(Driver.BEGIN);
        }
        return n;
    }

    synchronized int farLock(int n) {
        synchronized (old) {
            old.notify();
            return n < 0 ? old.hashCode() : n;
        }
    }

    static int farCheck(Object object) {
        return object instanceof Comparable ? 1 : object instanceof Driver.Workload ? 2 : 3;
    }
}
