/** Spring tests that need no fahao server. */
package fahao.spring.test;
