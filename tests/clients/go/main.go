// The counter code of go-redis. See compare.py.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

func run(name string, call func() (int64, error)) {
	numbers := make([]string, 8*50)
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for turn := range 50 {
				number, err := call()
				if err != nil {
					log.Fatal(name, ": ", err)
				}
				numbers[caller*50+turn] = fmt.Sprint(number)
			}
		})
	}
	callers.Wait()
	fmt.Printf("%s\t%s\n", name, strings.Join(numbers, " "))
}

func main() {
	ctx, client := context.Background(), redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + os.Args[1]})
	run("go-redis Incr", func() (int64, error) { return client.Incr(ctx, "n:go").Result() })
	run("go-redis TxPipeline", func() (int64, error) {
		pipe := client.TxPipeline()
		number := pipe.Incr(ctx, "n:go:multi")
		pipe.Expire(ctx, "n:go:multi", time.Hour)
		_, err := pipe.Exec(ctx)
		return number.Val(), err
	})
	script := redis.NewScript("local n = redis.call('INCR', KEYS[1]) redis.call('EXPIRE', KEYS[1], 600) return n")
	run("go-redis Script", func() (int64, error) { return script.Run(ctx, client, []string{"n:go:script"}).Int64() })
	run("go-redis Watch", func() (number int64, err error) {
		for err = redis.TxFailedErr; errors.Is(err, redis.TxFailedErr); {
			err = client.Watch(ctx, func(tx *redis.Tx) error {
				last, err := tx.Get(ctx, "n:go:watch").Int64()
				if err != nil && !errors.Is(err, redis.Nil) {
					return err
				}
				number = last + 1
				_, err = tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
					return pipe.Set(ctx, "n:go:watch", number, 0).Err()
				})
				return err
			}, "n:go:watch")
		}
		return number, err
	})
}
