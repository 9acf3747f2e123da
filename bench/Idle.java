// Prints a line once the JVM has started, and waits for input.
public class Idle {
    public static void main(String[] arguments) throws java.io.IOException {
        System.out.println();
        System.in.read();
    }
}
