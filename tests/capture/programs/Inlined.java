/** Spends its time in compiled code between safepoints, where only DebugNonSafepoints says what is inlined. */
public class Inlined {
    static long mix(long value) {
        return (value ^ value >>> 29) * 0x9e3779b97f4a7c15L;
    }

    public static void main(String[] arguments) {
        long value = 1;
        for (int round = 0; round < 200_000; round++) {
            for (int i = 0; i < 1000; i++) {
                value = mix(value);
            }
        }
        System.out.println(value);
    }
}
