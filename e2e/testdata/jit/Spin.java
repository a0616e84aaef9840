public class Spin {
    static int spinInJava(int n) {
        int sum = 0;
        for (int i = 0; i < n; i++) sum = sum * 31 + i;
        return sum;
    }

    public static void main(String[] args) {
        int total = 0;
        for (int i = 0; i < 400; i++) total += spinInJava(1_000_000);
        System.out.println(total == 1 ? 0 : ProcessHandle.current().pid());
    }
}
