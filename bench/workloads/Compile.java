import java.nio.file.Files;
import javax.tools.ToolProvider;

/** Runs the Java compiler on this file again and again. The argument is the number of rounds. */
public class Compile {
    public static void main(String[] args) throws Exception {
        var classes = Files.createTempDirectory(java.nio.file.Path.of("."), "classes").toString();
        java.util.stream.IntStream.range(0, Integer.parseInt(args[0]))
            .forEach(round -> ToolProvider.getSystemJavaCompiler().run(null, null, null, "-d", classes, "Compile.java"));
    }
}
