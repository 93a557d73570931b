import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.*;
import java.util.Collections;
import java.util.Map;
import java.util.function.IntUnaryOperator;

/** Foreign-function calls, down and up. */
public class Foreign implements Driver.Workload {
    static final Linker LINKER = Linker.nativeLinker();
    MethodHandle sum, callBack;
    MemorySegment upcall;

    public void onList(Map<String, IntUnaryOperator> cases) throws Exception {
        String path = System.getProperty("java.library.path").concat("/libnatives.so");
        SymbolLookup library = SymbolLookup.libraryLookup(java.nio.file.Path.of(path), Arena.global());
        MemoryLayout[] ten = Collections.nCopies(10, JAVA_LONG).toArray(new MemoryLayout[0]);
        sum = LINKER.downcallHandle(library.findOrThrow("foreign_sum"), FunctionDescriptor.of(JAVA_LONG, ten));
        callBack = LINKER.downcallHandle(
                library.findOrThrow("foreign_call_back"), FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_INT));
        MethodHandle target =
                MethodHandles.lookup().findStatic(Foreign.class, "onUpcall", MethodType.methodType(int.class, int.class));
        upcall = LINKER.upcallStub(target, FunctionDescriptor.of(JAVA_INT, JAVA_INT), Arena.ofAuto());
        cases.put("down", n -> farDown(n));
        cases.put("up", n -> farUp(n));
    }

    int farDown(long n) {
        try {
            return (int) (long) sum.invokeExact(n, n, n, n, n, n, n, n, n, n);
        } catch (Throwable thrown) {
            throw new AssertionError(thrown);
        }
    }

    int farUp(int n) {
        try {
            return (int) callBack.invokeExact(upcall, n);
        } catch (Throwable thrown) {
            throw new AssertionError(thrown);
        }
    }

    static int onUpcall(int n) {
        return n + 1;
    }
}
