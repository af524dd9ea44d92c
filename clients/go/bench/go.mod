module fahao/bench

go 1.24

require (
	fahao v0.0.0
	github.com/bwmarrin/snowflake v0.3.0
)

replace fahao => ..
