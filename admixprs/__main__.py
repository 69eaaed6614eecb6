from admixprs.cli.main import main

main()
