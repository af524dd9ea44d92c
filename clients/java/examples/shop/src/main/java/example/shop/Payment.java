package example.shop;

import fahao.client.FahaoId;
import java.time.LocalDate;

/** A payment. Its serial counts from 1 for each merchant and day. */
public class Payment {
    @FahaoId(value = "payment", key = "merchant", date = "day")
    public String serial;
    public long orderId;
    public int merchant;
    /** The business date, if it is not today. */
    public LocalDate day;
}
