import javax.tools.ToolProvider;

/** Runs javac with the given arguments, over and over. */
public class Compile {
    public static void main(String[] arguments) {
        System.out.println("ready");
        while (true) {
            java.io.ByteArrayOutputStream messages = new java.io.ByteArrayOutputStream();
            if (ToolProvider.getSystemJavaCompiler().run(null, null, messages, arguments) != 0) {
                throw new IllegalStateException(messages.toString());
            }
        }
    }
}
