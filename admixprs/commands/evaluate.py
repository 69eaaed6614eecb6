"""admixprs evaluate"""
