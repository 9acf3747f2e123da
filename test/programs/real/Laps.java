// For each line of input: threads, garbage, files, and the faults that a JVM takes on purpose.
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Collectors;
import java.util.stream.LongStream;

public class Laps {
    static int descend(int depth) {
        return descend(depth + 1) + 1;
    }

    static int countNulls(String[] words) {
        int nulls = 0;
        for (String word : words) {
            try {
                word.length();
            } catch (NullPointerException expected) {
                nulls++;
            }
        }
        return nulls;
    }

    public static void main(String[] arguments) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String lap; (lap = input.readLine()) != null; ) {
            long sum = LongStream.rangeClosed(1, 20_000).parallel().map(i -> i * i).sum();
            var words = LongStream.range(0, 20_000).mapToObj(i -> i % 1000 == 0 ? null : "w" + i).toArray(String[]::new);
            System.out.println("squares " + sum + ", nulls " + countNulls(words));

            var diver = new Thread(null, () -> {
                try {
                    descend(0);
                } catch (StackOverflowError expected) {
                    System.out.println("overflowed");
                }
            }, "diver", 256 << 10);
            diver.start();
            diver.join();

            var file = Path.of("words.txt");
            Files.writeString(file, LongStream.range(0, 1000).mapToObj(Long::toString).collect(Collectors.joining(lap)));
            System.gc();
            System.out.println(Files.readString(file).hashCode() + "\nlap " + lap + " done");
        }
        System.exit(4);
    }
}
