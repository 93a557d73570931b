/** The JVM stores a class's names and literals in the order of its constant pool, so here they alternate. */
public class Neighbours {
    // A constant's text is in the pool just after its field's name, which is also the name of a method.
    static final String inner = "inner=Zq7vK2mXw9RbT4nLc8HdY3fJs6PgA5eUo1iWk0Bx";
    static final String middle = "middle=Zq7vK2mXw9RbT4nLc8HdY3fJs6PgA5eUo1iWk0Bx";
    static final String outer = "outer=Zq7vK2mXw9RbT4nLc8HdY3fJs6PgA5eUo1iWk0Bx";

    static void inner() throws Exception {
        System.out.println("ready");
        System.in.read();
    }

    static void middle() throws Exception {
        inner();
    }

    static void outer() throws Exception {
        middle();
    }

    public static void main(String[] arguments) throws Exception {
        outer();
    }
}
