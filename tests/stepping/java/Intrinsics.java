import java.math.BigInteger;
import java.security.*;
import java.util.*;
import java.util.function.IntUnaryOperator;
import java.util.zip.*;
import javax.crypto.Cipher;
import javax.crypto.spec.*;

/** Library methods that the JVM replaces with stubs of its own. */
public class Intrinsics implements Driver.Workload {
    final byte[] bytes = new byte[256], other = new byte[256];
    final long[] longs = new long[40];
    final Object[] objects = new Object[24];
    final String[] strings = new String[24];

    public void onList(Map<String, IntUnaryOperator> cases) throws Exception {
        Arrays.fill(objects, "text");
        cases.put("arraycopy", n -> farCopy(n & 15));
        cases.put("math", n -> (int) farMath(n + 2.5));
        cases.put("crc", n -> farChecksum(new CRC32()) + farChecksum(new Adler32()));
        cases.put("compare", n -> Arrays.equals(bytes, other) ? Arrays.hashCode(bytes) : 0);
        for (String name : new String[] {"SHA-1", "SHA-256", "SHA-512"}) {
            MessageDigest digest = MessageDigest.getInstance(name);
            cases.put(name, n -> farDigest(digest));
        }
        Cipher cipher = Cipher.getInstance("AES/CBC/NoPadding");
        cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(new byte[16], "AES"), new IvParameterSpec(new byte[16]));
        cases.put("aes", n -> farEncrypt(cipher));
        BigInteger large = BigInteger.ONE.shiftLeft(300).subtract(BigInteger.TEN), larger = large.shiftLeft(9);
        cases.put("multiply", n -> large.multiply(larger).signum());
    }

    int farCopy(int n) {
        System.arraycopy(bytes, 0, other, 1, 100 + n);
        System.arraycopy(longs, 0, longs, 1, 20 + n);
        System.arraycopy(objects, 0, strings, 0, 3);
        farCopyAny(objects, objects);
        farCopyAny(longs, longs);
        return objects.clone().length;
    }

    static void farCopyAny(Object from, Object to) {
        System.arraycopy(from, 0, to, 1, 5);
    }

    static double farMath(double x) {
        return Math.sin(x) + Math.cos(x * 1e9) + Math.tan(x) + Math.log(x) + Math.exp(x) + Math.pow(x, 1.5) + x % 0.3;
    }

    int farChecksum(Checksum checksum) {
        checksum.update(bytes, 0, 150);
        return (int) checksum.getValue();
    }

    int farDigest(MessageDigest digest) {
        digest.update(bytes, 0, 128);
        return 0;
    }

    int farEncrypt(Cipher cipher) {
        try {
            return cipher.update(bytes, 0, 32, other);
        } catch (GeneralSecurityException thrown) {
            throw new AssertionError(thrown);
        }
    }
}
