package example.shop;

import fahao.client.FahaoException;
import java.time.LocalDate;
import java.util.List;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.http.HttpStatus;
import org.springframework.http.ProblemDetail;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;

/** The shop's routes. None of them asks for an ID: the inserts do. */
@SpringBootApplication
@RestController
public class Shop {
    private final Tables tables;

    Shop(Tables tables) {
        this.tables = tables;
    }

    /** Starts the shop. */
    public static void main(String[] args) {
        SpringApplication.run(Shop.class, args);
    }

    @PostMapping("/orders")
    Order buy(@RequestParam long buyer, @RequestParam String item) {
        Order order = new Order();
        order.buyerId = buyer;
        order.item = item;
        tables.addOrder(order);
        return order;
    }

    @GetMapping("/orders/{id}")
    Order order(@PathVariable long id) {
        return tables.order(id).orElseThrow(() -> new ResponseStatusException(HttpStatus.NOT_FOUND));
    }

    @GetMapping("/orders")
    List<Order> ordersOf(@RequestParam long buyer) {
        return tables.ordersOf(buyer);
    }

    @PostMapping("/orders/{id}/payments")
    Payment pay(@PathVariable long id, @RequestParam int merchant, @RequestParam(required = false) LocalDate day) {
        Payment payment = new Payment();
        payment.orderId = order(id).id;
        payment.merchant = merchant;
        payment.day = day;
        tables.addPayment(payment);
        return payment;
    }

    @ExceptionHandler
    ProblemDetail refused(FahaoException failure) {
        HttpStatus status = failure.isRetryable() ? HttpStatus.SERVICE_UNAVAILABLE : HttpStatus.BAD_REQUEST;
        return ProblemDetail.forStatusAndDetail(status, failure.getMessage());
    }
}
