import java.sql.*;
import java.util.Random;

/** Fills, joins, updates and drops an in-memory H2 database, over and over. */
public class Database {
    public static void main(String[] arguments) throws SQLException {
        System.out.println("ready");
        for (Random random = new Random(1); ; ) {
            try (Connection connection = DriverManager.getConnection("jdbc:h2:mem:shop")) {
                fill(connection, random);
                for (int round = 0; round < 40; round++) query(connection.createStatement(), random);
            }
        }
    }

    static void fill(Connection connection, Random random) throws SQLException {
        connection.createStatement().execute("create table customer(id int primary key, name varchar);"
                + "create table sale(id identity, customer int references customer, total decimal(9, 2))");
        PreparedStatement customer = connection.prepareStatement("insert into customer values(?, ?)");
        PreparedStatement sale = connection.prepareStatement("insert into sale(customer, total) values(?, ?)");
        for (int id = 0; id < 2000; id++) {
            customer.setInt(1, id);
            customer.setString(2, Long.toString(random.nextLong(), 36));
            customer.execute();
            for (int count = 0; count < 5; count++) {
                sale.setInt(1, random.nextInt(id + 1));
                sale.setDouble(2, random.nextInt(100_000) / 100.0);
                sale.execute();
            }
        }
    }

    static void query(Statement statement, Random random) throws SQLException {
        statement.execute("select name, sum(total) from customer c join sale s on s.customer = c.id where name like '%"
                + random.nextInt(10) + "%' group by name order by 2 desc limit 10");
        statement.execute("update sale set total = total + 1 where mod(customer, 50) = " + random.nextInt(50));
    }
}
