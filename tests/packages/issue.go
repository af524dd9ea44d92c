// Prints 100 IDs from the node at the given address.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"fahao"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	ctx := context.Background()
	client := must(fahao.Dial(ctx, os.Args[1:]))
	defer client.Close()
	for _, id := range must(must(client.Generator(ctx, "default")).Take(ctx, 100)) {
		fmt.Println(id)
	}
}
