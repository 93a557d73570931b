import java.lang.invoke.*;
import java.lang.reflect.Method;
import java.util.Map;
import java.util.function.IntUnaryOperator;

/** Calls that the JVM links at run time: method handles, lambdas and reflection. */
public class Linkage implements Driver.Workload {
    public interface Target {
        int onInterface(int n);
    }

    public static class Receiver implements Target {
        public int onInterface(int n) { return n + 1; }
        public int onVirtual(int n) { return n + 2; }
    }

    // Not constants, so compiled code goes through the linkers.
    MethodHandle toStatic, toVirtual, toInterface;
    Method method;
    final Receiver receiver = new Receiver();

    public void onList(Map<String, IntUnaryOperator> cases) throws Exception {
        MethodType type = MethodType.methodType(int.class, int.class);
        toStatic = MethodHandles.lookup().findStatic(Linkage.class, "onStatic", type);
        toVirtual = MethodHandles.lookup().findVirtual(Receiver.class, "onVirtual", type);
        toInterface = MethodHandles.lookup().findVirtual(Target.class, "onInterface", type);
        method = Linkage.class.getMethod("onStatic", int.class);
        cases.put("handles", n -> farHandles(n));
        cases.put("lambdas", n -> farApply(m -> m + n, n));
        cases.put("reflection", n -> farReflect(n));
    }

    public static int onStatic(int n) {
        return n * 3;
    }

    int farHandles(int n) {
        try {
            int sum = (int) toStatic.invokeExact(n);
            sum += (int) toVirtual.invokeExact(receiver, n);
            return sum + (int) toInterface.invokeExact((Target) receiver, n);
        } catch (Throwable thrown) {
            throw new AssertionError(thrown);
        }
    }

    static int farApply(IntUnaryOperator operator, int n) {
        return operator.applyAsInt(n);
    }

    int farReflect(int n) {
        try {
            return (Integer) method.invoke(null, n);
        } catch (ReflectiveOperationException thrown) {
            throw new AssertionError(thrown);
        }
    }
}
